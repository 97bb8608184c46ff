#pragma once

#include <optional>
#include <string>

#include "debuginfo/program.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// What glibc printed before it called abort.
struct AbortMessage {
  std::string text;
  std::optional<AbortReason> reason;  // unset for a message that we do not know
  std::optional<Address> pointer;     // to 2.25, it ends with the block that it is about
};

std::optional<AbortMessage> findAbortMessage(const Program& program);

}  // namespace memwalk
