#include "heap/damage.hpp"

#include <gtest/gtest.h>

#include "heap/slab_heap.hpp"

namespace memwalk {
namespace {

// One slab of eight slots, whose free lists the test writes.
class SlabDamage : public testing::Test {
 protected:
  static constexpr uint64_t kSlotBytes = 16;
  static Address slot(uint64_t number) { return Address{kMiB} + number * kSlotBytes; }

  void link(uint64_t from, Address to) { words_.at(from * 2) = to.value; }

  HeapFacts follow(const std::vector<Address>& heads) {
    const Range memory{slot(0), slot(8)};
    const Image image(8, {.extents = {{memory, std::as_bytes(std::span(words_)).data()}}});
    HeapFacts facts;
    facts.zones.push_back({.name = "slabs", .memory = RangeSet({memory}), .freeLists = {{"free"}}});
    const WalkOptions options;
    SlabHeap heap("test", image, options, facts, {{slot(0), kSlotBytes, 8, 0}});
    std::vector<Chain> chains;
    chains.reserve(heads.size());
    for (const Address head : heads) chains.push_back({head, {0}, kSlotBytes, "a slab"});
    heap.releaseChains(chains);
    std::vector<Span> spans;
    std::move(heap).finish(spans);
    return facts;
  }

 private:
  std::array<uint64_t, 16> words_{};
};

TEST_F(SlabDamage, ASoundListHasNone) {
  link(1, slot(4));
  const HeapFacts facts = follow({slot(1)});
  EXPECT_EQ(facts.damage.count(), 0);
  EXPECT_TRUE(facts.caveats.complete);
}

TEST_F(SlabDamage, AnOverwrittenLinkSuspectsTheBlockThatHoldsIt) {
  link(1, slot(4));
  link(4, {0x4141});
  const HeapFacts facts = follow({slot(1)});
  ASSERT_EQ(facts.damage.count(), 1);
  const Damage& damage = facts.damage.kept().front();
  EXPECT_EQ(damage.kind, Damage::Kind::BrokenLink);
  EXPECT_EQ(damage.suspect, slot(4));
  EXPECT_EQ(damage.link, Address{0x4141});
  EXPECT_EQ(damage.allocator + " " + damage.zone, "test slabs");
  EXPECT_FALSE(facts.caveats.complete);
  EXPECT_EQ(facts.caveats.warnings.at(0).text, damage.describe());
}

TEST_F(SlabDamage, ABlockThatIsListedTwiceIsADoubleFree) {
  link(1, slot(4));
  link(4, slot(1));
  const HeapFacts facts = follow({slot(1)});
  ASSERT_EQ(facts.damage.count(), 1);
  EXPECT_EQ(facts.damage.kept().front().kind, Damage::Kind::DoubleFree);
  EXPECT_EQ(facts.damage.kept().front().suspect, slot(1));
}

TEST_F(SlabDamage, AllIsCountedThoughLittleIsTold) {
  const HeapFacts facts = follow(std::vector(2000, Address{0x4141}));
  EXPECT_EQ(facts.damage.count(), 2000);
  EXPECT_EQ(facts.damage.kept().size(), DamageList::kMostKept);
  EXPECT_EQ(facts.caveats.warnings.size(), 9);
}

TEST_F(SlabDamage, TwoWalksAgreeOnlyIfTheDamageIsTheSame) {
  EXPECT_EQ(follow({{0x4141}}).damage, follow({{0x4141}}).damage);
  EXPECT_NE(follow({{0x4141}}).damage, follow({{0x4242}}).damage);
}

}  // namespace
}  // namespace memwalk
