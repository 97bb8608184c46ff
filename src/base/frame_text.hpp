#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/frame.hpp"

namespace memwalk {

// The frame's function. A long name loses its return type, template arguments and parameters. A
// frame with no function gives its location.
std::string briefName(const Frame& frame);
// "parse (config.c:12)", "parse (libconfig.so)" or "app+0x1a2b".
std::string describeCall(const Frame& frame);
bool isOfRust(const Frame& frame);
bool isOfStandardLibrary(const Frame& frame);
// Drops the innermost frames that are inside the library of C++ or Rust, except the one that the
// program called.
std::span<const Frame> fromFirstCaller(std::span<const Frame> stack);

// The module of a frame that is a line of Python.
inline constexpr std::string_view kPythonModule = "<python>";
// Whether it is CPython's own function that runs such lines.
bool isPythonEvaluator(const Frame& frame);
// If the stack has lines of Python, drops the frames of the interpreter that runs them.
std::vector<Frame> withoutInterpreter(std::span<const Frame> stack);

}  // namespace memwalk
