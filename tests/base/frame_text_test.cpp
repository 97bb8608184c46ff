#include "base/frame_text.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace memwalk {
namespace {

Frame cxxFrame(const char* function) { return {.function = function, .symbol = "_Z"}; }

TEST(FrameText, ALongNameLosesAllButTheName) {
  const auto brief = [](const char* function) { return briefName(cxxFrame(function)); };
  EXPECT_EQ(brief("char*& std::vector<char*>::emplace_back<char*>(char*&&)"),
            "std::vector::emplace_back");
  EXPECT_EQ(brief("std::vector<int> const* shop::make<int>(unsigned long)"), "shop::make");
  EXPECT_EQ(brief("decltype ((f)()) shop::call<shop::Order>(shop::Order)"), "shop::call");
  EXPECT_EQ(brief("bool shop::operator< <int>(shop::Order, shop::Order)"), "shop::operator<");
  EXPECT_EQ(brief("std::string std::operator+<char>(std::string&&, char)"), "std::operator+");
  EXPECT_EQ(brief("shop::Order::operator<<=(unsigned long, int)"), "shop::Order::operator<<=");
  EXPECT_EQ(brief("shop::Order::operator()(std::vector<int>) const"), "shop::Order::operator()");
  EXPECT_EQ(brief("shop::Order::total(int, unsigned long) const"), "shop::Order::total");
  EXPECT_EQ(brief("shop::Order::total(int, unsigned long) [clone .cold]"),
            "shop::Order::total [clone .cold]");
}

Frame rustFrame(const char* function) { return {.function = function, .symbol = "_RNv"}; }

TEST(FrameText, ARustNameLosesItsArgumentsAndItsTrait) {
  const auto brief = [](const char* function) { return briefName(rustFrame(function)); };
  EXPECT_EQ(brief("<shop::Cache<K, fn() -> V> as core::ops::drop::Drop>::drop"),
            "shop::Cache::drop");
  EXPECT_EQ(brief("<alloc::vec::Vec<shop::Order>>::push"), "alloc::vec::Vec::push");
  EXPECT_EQ(brief("shop::load::<alloc::string::String>::{closure#0}"), "shop::load");
}

TEST(FrameText, RustsLibraryGoesByTheTypeOfAMethodOrElseItsTrait) {
  const auto isLibrary = [](const char* function) {
    return isOfStandardLibrary(rustFrame(function));
  };
  EXPECT_TRUE(isLibrary("<alloc::vec::Vec<shop::Order> as core::clone::Clone>::clone"));
  EXPECT_TRUE(isLibrary("<T as alloc::string::ToString>::to_string"));
  EXPECT_TRUE(isLibrary("hashbrown::raw::RawTable<T>::reserve_rehash"));
  EXPECT_FALSE(isLibrary("<shop::Order as core::clone::Clone>::clone"));
  EXPECT_FALSE(isLibrary("<T as shop::Priced>::total"));
  EXPECT_FALSE(isLibrary("allocator::grow"));
}

TEST(FrameText, AStackBeginsAtTheLibraryFunctionThatTheProgramCalled) {
  const std::vector stack = {cxxFrame("std::allocator<int>::allocate(unsigned long)"),
                             cxxFrame("void std::vector<int>::_M_realloc_insert<int>(int&&)"),
                             cxxFrame("std::vector<int>::push_back(int&&)"),
                             cxxFrame("std::vector<int> load<int>()"),
                             cxxFrame("std::thread::_State_impl<F>::_M_run()")};
  EXPECT_EQ(fromFirstCaller(stack).data(), &stack[2]);
  EXPECT_EQ(fromFirstCaller(std::span(stack).subspan(3)).size(), 2);
  EXPECT_EQ(fromFirstCaller(std::span(stack).first(3)).size(), 3);
}

}  // namespace
}  // namespace memwalk
