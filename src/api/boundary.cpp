#include "api/boundary.hpp"

#include <memwalk/heap.h>

#include <array>
#include <cstdio>

#include "base/text.hpp"

namespace memwalk::api {
namespace {

// A std::string would leave a block in the very heap that is being inspected.
thread_local std::array<char, 1024> lastError;

int failWithMessage(int error, const char* prefix, const std::exception& cause) noexcept {
  try {
    return fail(error, (prefix + printable(cause.what())).c_str());
  } catch (const std::bad_alloc&) {
    return fail(ENOMEM, "out of memory.");
  }
}

}  // namespace

int fail(int error, const char* text) noexcept {
  std::snprintf(lastError.data(), lastError.size(), "%s", text);
  return error;
}

int failForException() noexcept {
  try {
    throw;
  } catch (const UsageError& error) {
    return failWithMessage(EINVAL, "", error);
  } catch (const Error& error) {
    return failWithMessage(EIO, "", error);
  } catch (const std::bad_alloc&) {
    return fail(ENOMEM, "out of memory.");
  } catch (const std::exception& error) {
    return failWithMessage(EIO, "a callback threw, or memwalk is at fault: ", error);
  } catch (...) {
    return fail(EIO, "a callback threw an exception.");
  }
}

}  // namespace memwalk::api

const char* memwalk_last_error() { return memwalk::api::lastError.data(); }

int memwalk_heap_version() { return MEMWALK_SDK_VERSION; }
