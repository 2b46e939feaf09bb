// The replay buffer, under the names that the vendor's compiler package gives it.
#pragma once

namespace lltt {

enum ExecBool : bool { NoExec, Exec };

constexpr uint32_t replay_insn(unsigned start, unsigned length) { return 0x04u << 24 | start << 14 | length << 4; }

inline void replay(unsigned start, unsigned length) { sfpi::impl_::issue(replay_insn(start, length)); }

template <ExecBool also_run = NoExec>
inline void record(unsigned start, unsigned length) {
    sfpi::impl_::issue(replay_insn(start, length) | unsigned(also_run) << 1 | 1);
}

}  // namespace lltt
