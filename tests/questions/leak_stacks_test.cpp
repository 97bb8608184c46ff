#include <gmock/gmock.h>

#include <sstream>

#include "base/error.hpp"
#include "questions/leaks/baseline.hpp"
#include "questions/leaks/leak_formats.hpp"
#include "questions/leaks/leaks_question.hpp"
#include "report/report.hpp"

namespace memwalk {
namespace {

using testing::HasSubstr;

constexpr Address kFirstBlock{0x10000};
constexpr uint64_t kBlockBytes = 32;

// Blocks 0 and 1 come from parse(), 2 from load<int>(), and 3, which hangs from 2, from copy().
class FakeStacks final : public AllocationStacks {
 public:
  std::optional<Allocation> allocationAt(Address block) const override {
    return Allocation{std::array<uint32_t, 4>{0, 0, 1, 2}.at((block - kFirstBlock) / kBlockBytes),
                      20};
  }
  std::vector<Frame> framesOf(uint32_t stack) const override {
    const std::array callers = {frame("parse()", "_Z5parsev", "/lib/libxml.so"),
                                frame("load<int>()", "_Z4loadIiEvv", "/bin/app"),
                                frame("copy()", "_Z4copyv", "/bin/app")};
    return {frame("malloc", "malloc", "/lib/libc.so.6"), callers.at(stack),
            frame("main", "main", "/bin/app")};
  }

 private:
  static Frame frame(const char* function, const char* symbol, const char* path) {
    return {.function = function,
            .file = "/src/app.cpp",
            .line = 7,
            .symbol = symbol,
            .modulePath = path};
  }
};

class LeakStacks : public testing::Test {
 protected:
  LeakStacks() {
    const Range range = Range::sized(kFirstBlock, sizeof memory);
    memory[8] = (kFirstBlock + 3 * kBlockBytes).value;
    Target target;
    target.arch = &nativeArch(8);
    target.image.emplace(
        8, Image::Parts{.extents = {{range, std::as_bytes(std::span(memory)).data()}}});
    std::vector<Span> spans;
    spans.push_back({0, BlockMap(range, {4, 0})});
    for (uint64_t block = 0; block < 4; ++block)
      spans[0].blocks.add(kFirstBlock + block * kBlockBytes, kBlockBytes);
    Heap heap;
    heap.index = BlockIndex(std::move(spans));
    heap.spare = {range};  // so that it is no root
    analysis.emplace(std::move(target), WalkOptions(), std::move(heap));
    analysis->setStacks(std::make_shared<FakeStacks>());
  }

  LeaksReport check(std::string_view rules = "") const {
    return LeaksQuestion{
        .byType = true, .withHanging = true, .suppressions = parseSuppressions(rules, "rules")}
        .answer(*analysis);
  }
  uint64_t suppressedBy(std::string_view rules) const {
    return check(rules).suppressed.value_or(Tally()).blocks;
  }
  uint64_t suppressedByEntry(const std::string& lines) const {
    return suppressedBy("{\nname\nMemcheck:Leak\n" + lines + "\n}\n");
  }
  std::string shown(const Format& format) const {
    std::ostringstream out;
    Report(check()).write(format, {}, out);
    return out.str();
  }

  std::array<uint64_t, 16> memory{};
  std::optional<Analysis> analysis;
};

TEST_F(LeakStacks, GroupByStackWithTheAllocatorTrimmed) {
  const LeaksReport report = check();
  ASSERT_EQ(report.groups.size(), 3);
  EXPECT_EQ(report.groups[0].stack.frames().at(0).function, "parse()");
  EXPECT_EQ(report.groups[0].requested, 40);
  EXPECT_EQ(report.groups[1].holds, (Tally{1, kBlockBytes}));
  EXPECT_THAT(shown(kText), HasSubstr("from parse() (app.cpp:7)"));
  EXPECT_THAT(shown(kValgrindXml), HasSubstr("<fn>load&lt;int&gt;()</fn>"));
}

TEST_F(LeakStacks, ValgrindsEntriesMatchFromTheAllocatorOutwards) {
  EXPECT_EQ(suppressedByEntry("fun:malloc\nfun:_Z?parse*"), 2);
  EXPECT_EQ(suppressedByEntry("fun:_Z5parsev"), 0);
  EXPECT_EQ(suppressedByEntry("...\nfun:_Z4load*\n...\nsrc:app.cpp:7"), 2);
  EXPECT_EQ(suppressedByEntry("...\nsrc:app.cpp:8"), 0);
  EXPECT_EQ(suppressedByEntry("obj:*/vgpreload_memcheck*.so\nobj:*/libxml.so"), 2);
  EXPECT_EQ(suppressedByEntry("match-leak-kinds: indirect,possible\nfun:malloc"), 1);
  EXPECT_EQ(suppressedByEntry("fun:*\nfun:*\nfun:*\nfun:*"), 0);
}

TEST_F(LeakStacks, OneLineRulesMatchAnyFrame) {
  EXPECT_EQ(suppressedBy("leak:ars"), 2);
  EXPECT_EQ(suppressedBy("leak:^ars"), 0);
  EXPECT_EQ(suppressedBy("leak:p?rse"), 0);
  EXPECT_EQ(suppressedBy("leak:^/src/*.cpp$"), 4);
  EXPECT_EQ(suppressedBy("leak:libc.so"), 0);
  EXPECT_EQ(suppressedBy("leak:^malloc$"), 4);
  EXPECT_EQ(suppressedBy("module:libxml.so"), 2);
  EXPECT_EQ(suppressedBy("size:20"), 4);
}

TEST_F(LeakStacks, OtherToolsEntriesAreSkipped) {
  EXPECT_EQ(suppressedBy("\xef\xbb\xbf{\r\n a\r\n Memcheck:Param\r\n write(buf)\r\n fun:*\r\n}\r\n"
                         "race:main\r\n{\r\n b\r\n # why\r\n drd,Memcheck:Leak\r\n ...\r\n"
                         " fun:_Z4copyv\r\n}\r\n"),
            1);
}

TEST_F(LeakStacks, ABadLineIsNamed) {
  for (const char* rules :
       {"\n\nlek:x", "\n\n{\nopen", "{\nx\nfun:malloc\n}", "{\n\n}", "#\n#\nleak:"})
    EXPECT_THAT([&] { check(rules); }, testing::ThrowsMessage<Error>(HasSubstr("rules, line 3")));
}

TEST_F(LeakStacks, GeneratedEntriesSuppressEverything) {
  EXPECT_THAT(shown(kSuppressions), HasSubstr("   fun:malloc\n   fun:_Z5parsev\n"));
  EXPECT_EQ(suppressedBy(shown(kSuppressions)), 4);
}

void changeFirstFrame(LeakGroup& group, void (*change)(Frame&)) {
  std::vector<Frame> frames = group.stack.frames();
  change(frames.at(0));
  group.stack = frames;
}

TEST_F(LeakStacks, ABaselineFollowsALineThatHasMoved) {
  LeaksReport baseline = check();
  changeFirstFrame(baseline.groups.at(0), [](Frame& frame) { frame.line = 99; });
  baseline.groups.at(0).type = "Renamed";
  changeFirstFrame(baseline.groups.at(1), [](Frame& frame) { frame.function = "other()"; });
  LeaksReport report = check();
  compareWithBaseline(report, baseline);
  EXPECT_EQ(report.groups[0].isNew, false);
  EXPECT_EQ(report.groups[1].isNew, true);

  baseline.groups.at(1).stack = Stack();
  compareWithBaseline(report, baseline);
  EXPECT_EQ(report.groups[1].isNew, false);
}

TEST_F(LeakStacks, EachCallSiteOfABaselineExcusesOnlyOne) {
  const LeaksReport baseline = check();
  LeaksReport report = check();
  LeakGroup second = report.groups.at(0);
  changeFirstFrame(second, [](Frame& frame) { frame.line = 3; });
  second.add(kBlockBytes);
  report.groups.push_back(second);
  compareWithBaseline(report, baseline);
  EXPECT_EQ(report.groups.front().isNew, false);
  EXPECT_EQ(report.groups.back().isNew, true);
}

}  // namespace
}  // namespace memwalk
