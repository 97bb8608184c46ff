#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memwalk {

// Bytes that are not UTF-8 become \xNN.
std::string validUtf8(std::string_view text);

// Also escapes whatever a terminal would act on. Text from the target is shown only through this.
std::string printable(std::string_view text);

// Characters, of valid UTF-8.
size_t displayWidth(std::string_view text);

// Valid UTF-8 of at most `most` characters: the middle of a longer text gives way to "…".
inline constexpr size_t kLongestShownName = 400;
std::string shortened(std::string_view text, size_t most = kLongestShownName);

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
std::string_view baseName(std::string_view path);
// Applies each replacement in turn.
std::string replacedAll(
    std::string_view text,
    std::initializer_list<std::pair<std::string_view, std::string_view>> replacements);
// As one word of a shell command.
std::string shellQuoted(std::string_view text);

// Removes from `text`, and returns, what precedes the first `separator`.
std::string_view takeUntil(std::string_view& text, char separator);

// "a", "a and b", "a, b and 3 more".
std::string listed(const std::vector<std::string>& items, size_t most = SIZE_MAX);

// All of `text` as a number.
std::optional<uint64_t> parseNumber(std::string_view text, int base = 10);

}  // namespace memwalk
