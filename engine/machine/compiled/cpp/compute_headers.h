// What the firmware includes before every compute kernel. It is precompiled.
#pragma once
#include "enter_library.h"
#include "ckernel_ops.h"

// The vendor's immediate form needs an assembler directive and a constant, and the plain form does the same work.
#undef TTI_INSN
#undef TT_INSN
#define TT_INSN(word) void(*reinterpret_cast<volatile uint32_t*>(0xFFE40000) = unsigned(word))
#define TTI_INSN TT_INSN

#include "internal/firmware_common.h"
#include "api/compile_time_args.h"
#include "ckernel.h"
#include "ckernel_gpr_map.h"
#include "llk_param_structs.h"
using namespace ckernel;
