#include "questions/explore/block_text.hpp"

#include "analysis/groupings.hpp"

namespace memwalk {

std::string sampleText(const Analysis& analysis, const Block& block) {
  constexpr uint64_t kSearchedBytes = 160;
  constexpr size_t kShortestText = 4;
  std::vector<std::byte> bytes(std::min(block.range.size(), kSearchedBytes));
  if (!analysis.target().image->read(block.range.start, bytes)) return "(could not be read)";

  const std::string_view all = asText(bytes);
  const auto isPlain = [](char byte) { return byte >= ' ' && byte <= '~'; };
  std::string_view longest;
  for (size_t start = 0; start < all.size();) {
    const std::string_view rest = all.substr(start);
    const std::string_view run(rest.begin(), std::ranges::find_if_not(rest, isPlain));
    if (run.size() > longest.size()) longest = run;
    if (start == 0 && run.size() >= kShortestText) break;
    start += run.size() + 1;
  }
  return longest.size() >= kShortestText ? std::string(longest)
                                         : sampleContents(analysis, block.range.start);
}

}  // namespace memwalk
