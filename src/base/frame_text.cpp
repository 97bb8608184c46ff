#include "base/frame_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace memwalk {
namespace {

// Brackets that follow the word "operator" are part of a name.
std::string withoutArguments(std::string_view name) {
  constexpr std::string_view kOperator = "operator";
  std::string brief;
  int depth = 0;
  bool isPastParameters = false;
  for (size_t at = 0; at < name.size(); ++at) {
    const char each = name[at];
    if (depth == 0 && name.substr(at).starts_with(kOperator)) {
      const std::string_view rest = name.substr(at);
      const size_t arguments = rest.find('<', rest.find_first_not_of("<=", kOperator.size()));
      const size_t parameters = rest.find('(', kOperator.size() + 1);
      return brief + std::string(trimmed(rest.substr(0, std::min(arguments, parameters))));
    }
    if (each == '<' || each == '(') ++depth;
    if (depth == 0 && each == ' ' && name.substr(at) == " const") break;
    if (depth == 0 && each == ' ' && !isPastParameters) {
      brief.clear();  // that was the return type
    } else if (depth == 0) {
      brief += each;
    }
    if (depth == 1 && each == '(' && !brief.empty()) isPastParameters = true;
    if (depth > 0 && (each == '>' || each == ')')) --depth;
  }
  return brief;
}

// A method begins with its type: <alloc::vec::Vec<T> as Trait>::f. The library's own traits may be
// implemented for the program's types, and the reverse.
bool isOfRustLibrary(std::string_view name) {
  const auto isLibraryPath = [](std::string_view path) {
    const size_t crateEnd = path.find("::");
    const std::string_view crate = path.substr(0, crateEnd);
    return crate == "std" || crate == "core" || crate == "alloc" || crate == "hashbrown" ||
           crate == "__rustc";
  };
  if (name.starts_with("__rust_") || name.starts_with("__rdl_")) return true;
  if (!name.starts_with('<')) return isLibraryPath(name);
  name.remove_prefix(std::min(name.find_first_not_of("<&["), name.size()));
  for (const std::string_view word : {"mut ", "dyn "})
    name.remove_prefix(name.starts_with(word) ? word.size() : 0);
  const size_t trait = name.find(" as ");
  const bool isOfPlainType = name.find("::") > std::min(trait, name.find_first_of("<>"));
  return isOfPlainType ? trait == std::string_view::npos || isLibraryPath(name.substr(trait + 4))
                       : isLibraryPath(name);
}

// "<app::Cache<K, V> as core::ops::Drop>::drop" is "app::Cache::drop".
std::string withoutRustArguments(std::string_view name) {
  std::string brief;
  int depth = name.starts_with('<') ? -1 : 0;
  bool isInTrait = false;
  for (size_t at = 0; at < name.size(); ++at) {
    const char each = name[at];
    const bool closes = each == '>' && (at == 0 || name[at - 1] != '-');
    if (depth == 0 && name.substr(at).starts_with(" as ")) isInTrait = true;
    if (depth == 0 && closes) isInTrait = false;
    if (each == '<' && brief.ends_with("::")) brief.resize(brief.size() - 2);
    if (depth == 0 && each != '<' && !closes && !isInTrait) brief += each;
    depth += each == '<' ? 1 : closes && depth > 0 ? -1 : 0;
  }
  return brief;
}

std::string placeOf(const Frame& frame) {
  if (frame.file) return fmt::format("{}:{}", baseName(*frame.file), frame.line.value_or(0));
  if (!frame.module) return hex(frame.address);
  return frame.offset ? fmt::format("{}+{}", *frame.module, hex(*frame.offset)) : *frame.module;
}

}  // namespace

bool isOfRust(const Frame& frame) {
  constexpr size_t kHashSuffix = 20;  // 17h, sixteen digits and E
  const std::string_view symbol = frame.symbol ? std::string_view(*frame.symbol) : "";
  const std::string_view mangled = symbol.substr(0, symbol.find(".llvm."));
  return mangled.starts_with("_R") || (frame.file && frame.file->ends_with(".rs")) ||
         (mangled.size() > kHashSuffix &&
          mangled.substr(mangled.size() - kHashSuffix).starts_with("17h"));
}

std::string briefName(const Frame& frame) {
  constexpr size_t kLongestWhole = 32;
  constexpr std::string_view kNameless = "(anonymous namespace)::";
  if (!frame.function) return placeOf(frame);
  std::string name = *frame.function;
  for (size_t at = 0; (at = name.find(kNameless)) != std::string::npos;)
    name.erase(at, kNameless.size());
  // The body of an async function is a closure.
  if (isOfRust(frame)) name = replacedAll(name, {{"::{{closure}}", ""}, {"::{closure#0}", ""}});
  if (name.size() <= kLongestWhole || !frame.symbol) return name;
  return isOfRust(frame) ? withoutRustArguments(name) : withoutArguments(name);
}

std::string describeCall(const Frame& frame) {
  if (!frame.function) return placeOf(frame);
  return fmt::format("{} ({})", briefName(frame),
                     frame.module && !frame.file ? *frame.module : placeOf(frame));
}

bool isOfStandardLibrary(const Frame& frame) {
  if (!frame.function) return frame.module && frame.module->starts_with("libstdc++.so");
  if (isOfRust(frame) || frame.function->starts_with("__r"))
    return isOfRustLibrary(*frame.function);
  const std::string name = withoutArguments(*frame.function);
  return name.starts_with("std::") || name.starts_with("__gnu_cxx::");
}

std::span<const Frame> fromFirstCaller(std::span<const Frame> stack) {
  const auto own = std::ranges::find_if_not(stack, isOfStandardLibrary);
  return own == stack.begin() || own == stack.end() ? stack : std::span(own - 1, stack.end());
}

bool isPythonEvaluator(const Frame& frame) {
  return frame.function && frame.function->starts_with("_PyEval_EvalFrameDefault");
}

std::vector<Frame> withoutInterpreter(std::span<const Frame> stack) {
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), [](const Frame& frame) {
    return frame.module == kPythonModule;
  });
  const auto evaluator = std::ranges::find_if(stack, isPythonEvaluator);
  if (outermost == stack.rend() || evaluator == stack.end()) return {stack.begin(), stack.end()};
  std::vector<Frame> kept;
  for (const Frame& frame : std::span(stack.begin(), outermost.base())) {
    const bool isImporter = frame.file && frame.file->starts_with("<frozen importlib.");
    const bool isNoise = !kept.empty() && (isImporter || !frame.function);
    if (frame.module != evaluator->module && !isNoise) kept.push_back(frame);
  }
  return kept;
}

}  // namespace memwalk
