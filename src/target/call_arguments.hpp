#pragma once

#include <optional>
#include <span>

#include "target/memory.hpp"

namespace memwalk {

// See Arch::Code::firstArgument. They answer only for a call to another module's function. One in
// the same module may have jumped on to a third function, with another argument.
std::optional<uint64_t> amd64FirstArgument(Address returnAddress,
                                           std::span<const std::optional<uint64_t>> registers,
                                           const Memory& memory);
std::optional<uint64_t> i386FirstArgument(Address returnAddress,
                                          std::span<const std::optional<uint64_t>> registers,
                                          const Memory& memory);

}  // namespace memwalk
