#include <gtest/gtest.h>

#include "debuginfo/demangle.hpp"
#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk {
namespace {

TEST(TypeNames, DefaultArgumentsAreLeftOut) {
  const auto brief = [](const char* name) { return shortName(name, SourceLanguage::Cxx); };
  EXPECT_EQ(brief("std::map<long unsigned int, std::__cxx11::basic_string<char, "
                  "std::char_traits<char>, std::allocator<char> >, std::less<long unsigned int>, "
                  "std::allocator<std::pair<long unsigned int const, int> > >"),
            "std::map<unsigned long, std::string>");
  EXPECT_EQ(brief("std::set<int, std::greater<int>, std::allocator<int> >"),
            "std::set<int, std::greater<int>>");
  EXPECT_EQ(brief("std::function<void(int, char)>"), "std::function<void(int, char)>");
}

TEST(TypeNames, ALongNameLosesItsInnermostArgumentsFirst) {
  const std::string inner(80, 'a');
  EXPECT_EQ(shortName("Cache<Key, Pair<" + inner + ", int> >", SourceLanguage::Cxx),
            "Cache<Key, Pair<...>>");
}

TEST(TypeNames, RustsModulesAreLeftOut) {
  const auto brief = [](const char* name) { return shortName(name, SourceLanguage::Rust); };
  EXPECT_EQ(brief("std::collections::hash::map::HashMap<alloc::string::String, "
                  "alloc::vec::Vec<u8, alloc::alloc::Global>, std::hash::random::RandomState>"),
            "HashMap<String, Vec<u8>>");
  EXPECT_EQ(brief("shop::{impl#2}::serve::{async_fn_env#0}"), "async fn serve");
}

TEST(Demangle, BothOfRustsSchemes) {
  EXPECT_EQ(demangled("_ZN4shop14Cache$LT$T$GT$3get17h0123456789abcdefE"), "shop::Cache<T>::get");
  EXPECT_EQ(demangled("_RNvCs1234_4shop4main"), "shop::main");
  EXPECT_EQ(demangled("_ZN4shop5Cache3getEv"), "shop::Cache::get()");
  EXPECT_EQ(demangled("_Rubbish"), "_Rubbish");
}

// Each tuple has the one before it twice, so the plain name would have a million million parts.
TEST(Demangle, ARustNameThatWouldExplodeStaysAsItIs) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string name = "INvC1a1fTuuE";
  for (size_t previous = name.find('T'), level = 0; level < 40; ++level) {
    const std::string back{'B', kDigits[(previous - 1) / 62], kDigits[(previous - 1) % 62], '_'};
    previous = name.size();
    name.append("T").append(back).append(back).append("E");
  }
  name = "_R" + name + "E";
  EXPECT_EQ(demangled(name), name);
}

}  // namespace
}  // namespace memwalk
