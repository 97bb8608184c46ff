#pragma once

#include <optional>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"
#include "target/memory.hpp"

namespace memwalk {

// Readers of each architecture's instructions. Call them through Arch::code.

// The instructions in `bytes`, which lie at `start`, that name an address in `data`.
std::vector<Address> findAmd64References(Bytes bytes, Address start, Range data);
std::vector<Address> findI386References(Bytes bytes, Address start, Range data);
std::vector<Address> findArm64References(Bytes bytes, Address start, Range data);

// How far below its return address the prologue of a Mono method leaves the stack pointer. Nothing
// if the code at `start` is not such a prologue.
std::optional<uint64_t> amd64JitFrameBytes(Address start, const Memory& memory);

// Whether the bytes just before `address` could be a call instruction.
bool followsAmd64Call(Address address, const Memory& memory);

}  // namespace memwalk
