// It is compiled only for clang's listing of these structures. An array's size there is the value of a macro.
#include <cstddef>
#include <cstdint>

#if __has_include("hostdev/dev_msgs.h")
#include "hostdev/dev_msgs.h"
#else
#include "dev_msgs.h"
#endif

struct mailbox_address {
    char bytes[MEM_MAILBOX_BASE];
};

struct bank_table_address {
    char bytes[MEM_BANK_TO_NOC_SCRATCH];
};

int listed = sizeof(mailboxes_t) + sizeof(mailbox_address) + sizeof(bank_table_address);
