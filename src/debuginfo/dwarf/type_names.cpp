#include "debuginfo/dwarf/type_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr size_t kLongestPlainName = 80;
constexpr unsigned kDeepestArgument = 8;

int nestingOf(std::string_view text, size_t at) {
  const char each = text[at];
  if (each == '<' || each == '(' || each == '[') return 1;
  const bool isArrow = each == '>' && at != 0 && text[at - 1] == '-';
  return !isArrow && (each == '>' || each == ')' || each == ']') ? -1 : 0;
}

bool isDefaultArgument(std::string_view argument) {
  constexpr std::array<std::string_view, 8> kDefaults = {
      "std::allocator<",      "std::char_traits<",        "std::less<",
      "std::hash<",           "std::equal_to<",           "std::default_delete<",
      "alloc::alloc::Global", "(__gnu_cxx::_Lock_policy)"};
  return argument.ends_with("::RandomState") ||
         std::ranges::any_of(kDefaults, [&](auto each) { return argument.starts_with(each); });
}

// Removes a template's arguments and their closing bracket from the start of `text`.
std::vector<std::string_view> takeArguments(std::string_view& text) {
  std::vector<std::string_view> arguments;
  size_t start = 0;
  size_t at = 0;
  for (int depth = 0; at < text.size() && (depth += nestingOf(text, at)) >= 0; ++at) {
    if (depth != 0 || text[at] != ',') continue;
    arguments.push_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  arguments.push_back(trimmed(text.substr(start, at - start)));
  text.remove_prefix(std::min(at + 1, text.size()));
  return arguments;
}

std::string withShortArguments(std::string_view name, unsigned levels) {
  std::string text;
  for (size_t open = 0; (open = name.find('<')) != std::string_view::npos;) {
    text += name.substr(0, open + 1);
    name.remove_prefix(open + 1);
    std::vector<std::string_view> arguments = takeArguments(name);
    while (arguments.size() > 1 && isDefaultArgument(arguments.back())) arguments.pop_back();
    const bool isString = text.ends_with("basic_string<");
    if (levels == 0 && !isString) arguments.clear();
    for (const std::string_view& argument : arguments) {
      text += &argument == arguments.data() ? "" : ", ";
      text += withShortArguments(argument, std::max(levels, 1U) - 1);
    }
    text += arguments.empty() ? "...>" : ">";
  }
  return text += name;
}

// The future of `async fn serve` is serve::{async_fn_env#0}. It keeps that one scope.
std::string withoutModules(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kEnvironments = {
      {{"{async_fn_env#", "async fn "},
       {"{async_block_env#", "async block in "},
       {"{closure_env#", "closure in "}}};
  std::string text;
  std::string_view function;
  while (!name.empty()) {
    const size_t end = std::min(name.find_first_of("<>()[],;&* :"), name.size());
    const std::string_view word = name.substr(0, end);
    if (name.substr(end).starts_with("::")) {
      if (!word.starts_with('{')) function = word;
      name.remove_prefix(end + 2);
      continue;
    }
    const auto* const environment = std::ranges::find_if(
        kEnvironments, [&](const auto& each) { return word.starts_with(each.first); });
    text += environment != kEnvironments.end() ? fmt::format("{}{}", environment->second, function)
                                               : std::string(word);
    text += name.substr(end, 1);
    name.remove_prefix(std::min(end + 1, name.size()));
  }
  return text;
}

std::string displayNameWithin(const DataType& type, unsigned depth) {
  const bool isRust = type.language == SourceLanguage::Rust;
  if (depth > kDeepestArgument) return "...";
  if (type.kind == DataType::Kind::Array) {
    const std::string element = displayNameWithin(*type.target, depth + 1);
    const std::string count = type.count ? std::to_string(*type.count) : "";
    if (isRust) return fmt::format("[{}; {}]", element, count);
    const size_t inner =
        type.target->kind == DataType::Kind::Array ? element.find('[') : std::string::npos;
    return std::string(element).insert(std::min(inner, element.size()), "[" + count + "]");
  }
  if (type.kind == DataType::Kind::Pointer && type.name.empty()) {
    const std::string target = displayNameWithin(*type.target, depth + 1);
    return isRust ? "*const " + target : target + (target.ends_with('*') ? "*" : " *");
  }
  const int tag = type.entry.tag();
  const char* const keyword = tag == DW_TAG_union_type         ? "union "
                              : tag == DW_TAG_structure_type   ? "struct "
                              : tag == DW_TAG_enumeration_type ? "enum "
                                                               : "";
  if (type.name.empty())
    return type.kind == DataType::Kind::Unknown ? "void" : fmt::format("{}{{...}}", keyword);
  return (type.language == SourceLanguage::C && !type.isAlias ? keyword : "") +
         shortName(type.name, type.language);
}

}  // namespace

std::string_view withoutScopes(std::string_view name) {
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    depth += nestingOf(name, at);
    if (depth == 0 && name.substr(at).starts_with("::")) start = at + 2;
  }
  return name.substr(start);
}

std::string shortName(std::string_view name, SourceLanguage language) {
  const std::string plain = replacedAll(
      name,
      {{"std::__cxx11::", "std::"}, {"std::__1::", "std::"}, {"(anonymous namespace)::", ""}});
  std::string text;
  for (const unsigned levels : {kDeepestArgument, 3U, 2U, 1U, 0U}) {
    text = withShortArguments(plain, levels);
    text = language == SourceLanguage::Rust
               ? withoutModules(text)
               : replacedAll(text, {{"std::basic_string<char>", "std::string"},
                                    {"std::basic_string<wchar_t>", "std::wstring"},
                                    {"long long unsigned int", "unsigned long long"},
                                    {"long unsigned int", "unsigned long"},
                                    {"short unsigned int", "unsigned short"},
                                    {"long int", "long"},
                                    {"short int", "short"}});
    if (text.size() <= kLongestPlainName) break;
  }
  return shortened(text);
}

std::string displayName(const DataType& type) { return displayNameWithin(type, 0); }

}  // namespace memwalk
