#include "verb/file_extensions.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "target/snapshot/snapshot_sink.hpp"

namespace memwalk::cli {
namespace {

// With its dot, in lower case.
std::string extensionOf(const std::string& path) {
  const std::string_view name = baseName(path);
  return lowercase(name.substr(std::min(name.rfind('.'), name.size())));
}

bool promisesCompression(const std::string& path) {
  constexpr auto kCompressed = std::to_array<std::string_view>(
      {".gz", ".gzip", ".zst", ".zstd", ".xz", ".lzma", ".lz4", ".bz2", ".zip", ".7z", ".tgz"});
  return std::ranges::count(kCompressed, extensionOf(path)) != 0;
}

}  // namespace

const Format& formatOfFile(const std::string& path, std::span<const Format* const> formats) {
  static const std::map<std::string, std::string_view> kOtherSpellings = {
      {".htm", "html"}, {".jsonl", "json"}, {".ndjson", "json"}, {".collapsed", "folded"}};
  constexpr auto kNeverWritten = std::to_array<std::string_view>(
      {".svg", ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".dot", ".xhtml", ".yaml", ".yml", ".toml",
       ".tsv", ".xls", ".xlsx", ".sarif", ".pb", ".prof"});
  const std::string extension = extensionOf(path);
  const auto other = kOtherSpellings.find(extension);
  for (const Format* format : formats) {
    if (lowercase(path).ends_with(format->extension) ||
        extension == fmt::format(".{}", format->name) ||
        (other != kOtherSpellings.end() && other->second == format->name))
      return *format;
  }
  if (std::ranges::count(kNeverWritten, extension) != 0) {
    throw UsageError(
        "memwalk writes no {} files. Use .html for pictures, .folded for flame graph tools, .pb.gz "
        "for pprof or .json for data, or name a format with --format.",
        extension);
  }
  return kText;
}

void requireUncompressedName(const std::string& path, std::string_view what) {
  if (!promisesCompression(path)) return;
  throw UsageError("a {} is not compressed, so its name cannot end in {}. Leave that out.", what,
                   extensionOf(path));
}

void requireSnapshotName(const std::string& path) {
  if (!promisesCompression(path) || SnapshotSink::isCompressed(path)) return;
  throw UsageError("a snapshot cannot be written as {}. End its name in .zst or .gz.",
                   extensionOf(path));
}

}  // namespace memwalk::cli
