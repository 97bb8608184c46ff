#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace memwalk {

// The choices that affect how a report is written, but not what is in it.
struct Presentation {
  std::optional<size_t> top;  // the most rows of a list
  bool colour = false;
  bool listRegions = false;
  std::optional<uint64_t> openedAt;  // the resident bytes, if the first lines were shown already
  bool oneLine = false;              // of JSON

  size_t mostRows() const { return top.value_or(SIZE_MAX); }
};

// A value of --format. One that only a single verb has is defined in that verb's folder.
struct Format {
  // What the question must work out for this format, besides the usual.
  enum class Need { Nothing, Paths, Charts, Graph };

  std::string_view name;
  std::string_view extension;
  bool showsWarnings = false;  // or else they go to stderr
  Need need = Need::Nothing;
  bool isBinary = false;
  // Whether these lines, the first of a file, were written in this format by memwalk, so that -o
  // may replace the file. recognition.cpp knows the formats below.
  bool (*recognises)(std::string_view lines) = nullptr;
};

inline constexpr Format kText{"text", ".txt", true};
inline constexpr Format kJson{"json", ".json", true};
inline constexpr Format kHtml{"html", ".html", true, Format::Need::Charts};
inline constexpr Format kCsv{"csv", ".csv"};
inline constexpr Format kPprof{"pprof", ".pb.gz", false, Format::Need::Paths, true};
inline constexpr Format kFolded{"folded", ".folded", false, Format::Need::Paths};
inline constexpr Format kHeapSnapshot{"heapsnapshot", ".heapsnapshot", false, Format::Need::Graph};

}  // namespace memwalk
