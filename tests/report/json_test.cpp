#include "report/json.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "questions/registry.hpp"

namespace memwalk {
namespace {

// Later releases may add fields, and may lose none.
TEST(Json, EverySampleOpensWhole) {
  const std::vector<const ReportType*> types = cli::reportTypesOf(cli::allVerbs());
  std::set<const ReportType*> sampled;
  for (const auto& entry : std::filesystem::directory_iterator(SAMPLES)) {
    if (entry.path().extension() != ".json") continue;
    const std::string text = readFile(entry.path()).value();
    std::ostringstream again;
    const Report report = readJson(text, entry.path(), types);
    writeJson(report, {}, again);
    const auto changes =
        nlohmann::json::diff(nlohmann::json::parse(text), nlohmann::json::parse(again.str()));
    for (const auto& change : changes) EXPECT_EQ(change["op"], "add") << entry << change;
    sampled.insert(&report.type());
  }
  for (const ReportType* type : types)
    EXPECT_TRUE(sampled.contains(type)) << type->command << " has no sample";
}

TEST(Json, AKindThatThisReleaseLacksIsBlamedOnItsAge) {
  const std::vector<const ReportType*> types = cli::reportTypesOf(cli::allVerbs());
  const auto mapOf = [](const std::string& source) {
    return R"({"schema": 1, "command": "map", "target": {"source": )" + source + "}}";
  };
  EXPECT_EQ(readJson(mapOf(R"("core")"), "a.json", types).type().command, "map");
  EXPECT_THAT([&] { readJson(mapOf(R"("cluster")"), "a.json", types); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("newer memwalk")));
  EXPECT_THAT([&] { readJson(mapOf("3"), "a.json", types); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("damaged")));
}

}  // namespace
}  // namespace memwalk
