#pragma once

#include "launch/check_requests.hpp"
#include "questions/leaks/leak_policy.hpp"

namespace memwalk {

// A leak check that a command has asked for as it runs.
struct RequestedCheck {
  CheckAnswer answer{};
  std::optional<LeaksReport> report;  // if the program expects one to be printed
};

// `errorStatus` is that with which a fatal check ends a program that leaks, if the user chose one.
RequestedCheck runRequestedCheck(const Analysis& analysis, LeaksQuestion question,
                                 const LeakPolicy& policy, std::optional<uint64_t> errorStatus);

}  // namespace memwalk
