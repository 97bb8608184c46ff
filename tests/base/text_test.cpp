#include "base/text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/address.hpp"
#include "base/units.hpp"

namespace memwalk {
namespace {

TEST(Text, WhatATerminalWouldActOnIsEscaped) {
  EXPECT_EQ(printable("a\x1b[2J\nb"), "a\\x1b[2J\\x0ab");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("größe 日本"), "größe 日本");
  EXPECT_EQ(validUtf8("\xc0\xaf\xed\xa0\x80\n"), "\\xc0\\xaf\\xed\\xa0\\x80\n");
}

RC_GTEST_PROP(Text, PrintableTextStaysAsItIs, (const std::string& text)) {
  RC_ASSERT(printable(printable(text)) == printable(text));
  RC_ASSERT(validUtf8(printable(text)) == printable(text));
}

TEST(Text, ListsReadAsEnglish) {
  EXPECT_EQ(listed({"a", "b", "c"}), "a, b and c");
  EXPECT_EQ(listed({"a", "b", "c", "d"}, 2), "a, b and 2 more");
}

TEST(Units, BytesNeverShowAsAThousandAndTwentyFour) {
  EXPECT_EQ(formatBytes(1023), "1023 B");
  EXPECT_EQ(formatBytes(1536), "1.5 KiB");
  EXPECT_EQ(formatBytes(kMiB - 1), "1.0 MiB");
  EXPECT_EQ(formatBytes(612 * kMiB), "612 MiB");
  EXPECT_EQ(formatBytes(UINT64_MAX), "16 EiB");
  EXPECT_EQ(formatCount(1002003), "1,002,003");
}

TEST(Text, ALongNameKeepsItsEnds) {
  EXPECT_EQ(shortened("ééééabcd", 8), "ééééabcd");
  EXPECT_EQ(shortened("éééééabcdé", 8), "ééééé…dé");
}

TEST(Units, TimesAreTakenAsPeopleTypeThem) {
  using std::chrono::seconds;
  for (const char* hour :
       {"1h", "1 hour", "60min", "60m", "60 Minutes", "3600", "0.5h 30m", "59m60s"})
    EXPECT_EQ(parseDuration(hour), seconds(3600)) << hour;
  EXPECT_EQ(parseDuration("2000ms"), seconds(2));
  EXPECT_EQ(parseDuration("2 days"), seconds(172800));
  for (const char* wrong : {"", "h", "-1s", "1h30", "1 week", "nan", "1 2", "1.2.3"})
    EXPECT_EQ(parseDuration(wrong), std::nullopt) << wrong;
}

TEST(Units, SizesAreBinaryInEitherCase) {
  EXPECT_EQ(parseSize("2.5M"), 5 * kMiB / 2);
  EXPECT_EQ(parseSize(" 1 gib "), kGiB);
  EXPECT_EQ(parseSize("18446744073709551615"), UINT64_MAX);
  for (const char* wrong : {"", "M", "-1", "1X", "1MM", "nan", "16E"}) {
    EXPECT_EQ(parseSize(wrong), std::nullopt) << wrong;
  }
}

}  // namespace
}  // namespace memwalk
