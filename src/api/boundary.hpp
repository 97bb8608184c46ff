#pragma once

#include <cxxabi.h>

#include <cerrno>

#include "base/error.hpp"

// Turns C++ exceptions into what C expects: an errno, and a line for memwalk_last_error.
namespace memwalk::api {

// Keeps `text`, and returns `error`. It allocates nothing.
int fail(int error, const char* text) noexcept;
// The same for the exception that is being handled.
int failForException() noexcept;

// Every exported function that could throw does its work in here.
template <class Work>
int guarded(Work work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    throw;  // not an exception: a visitor is ending its thread
  } catch (...) {
    return failForException();
  }
}

template <class Pointer>
void requireGiven(Pointer pointer, const char* name) {
  if (pointer == nullptr) throw UsageError("`{}` is null.", name);
}

}  // namespace memwalk::api
