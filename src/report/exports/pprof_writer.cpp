#include <zlib.h>

#include <array>
#include <map>
#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/exports/profile.hpp"

namespace memwalk {
namespace {

// The numbers of the fields in pprof's profile.proto.
namespace proto {
enum Profile : uint32_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kPeriodType = 11,
  kComment = 13
};
enum ValueType : uint32_t { kType = 1, kUnit };
enum Sample : uint32_t { kLocations = 1, kValues, kLabel };
enum Label : uint32_t { kKey = 1, kText };
enum Mapping : uint32_t {
  kMappingId = 1,
  kMappedFile = 5,
  kHasFunctions = 7,
  kHasFiles,
  kHasLines,
  kHasInlinedFrames
};
enum Location : uint32_t { kLocationId = 1, kInMapping, kLine = 4 };
enum Line : uint32_t { kOfFunction = 1, kLineNumber };
enum Function : uint32_t { kFunctionId = 1, kName, kSystemName, kFile };
}  // namespace proto

class PprofProfile {
 public:
  explicit PprofProfile(const ReportHeader& header) {
    text("");
    // The mapping says that every frame is symbolized, so that pprof does not look for a binary.
    protozero::pbf_writer mapping = begin();
    mapping.add_uint64(proto::kMappingId, 1);
    mapping.add_int64(proto::kMappedFile, text(header.target.program));
    for (const auto has :
         {proto::kHasFunctions, proto::kHasFiles, proto::kHasLines, proto::kHasInlinedFrames})
      mapping.add_bool(has, true);
    end(proto::kMapping);
    for (const Warning& warning : header.warnings)
      profile_.add_int64(proto::kComment, text(warning.text));
    addValueType(proto::kPeriodType, "space", "bytes");
  }

  void addSampleTypes(const std::string& prefix) {
    addValueType(proto::kSampleType, prefix + "_objects", "count");
    addValueType(proto::kSampleType, prefix + "_space", "bytes");
  }

  void addSample(const WeightedStack& stack, bool withAllocated) {
    std::vector<uint64_t> locations;
    for (const Frame& frame : stack.stack.frames()) locations.push_back(location(frame));
    const Tally ever = stack.allocated.value_or(stack.inUse);
    const std::array values{ever.blocks, ever.bytes, stack.inUse.blocks, stack.inUse.bytes};
    protozero::pbf_writer sample = begin();
    sample.add_packed_uint64(proto::kLocations, locations.begin(), locations.end());
    sample.add_packed_uint64(proto::kValues, values.begin() + (withAllocated ? 0 : 2),
                             values.end());
    if (!stack.kind.empty()) {
      protozero::pbf_writer label(sample, proto::kLabel);
      label.add_int64(proto::kKey, text("kind"));
      label.add_int64(proto::kText, text(stack.kind));
    }
    end(proto::kSample);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  // A message has its own buffer, because its strings are added to the profile while it is built.
  protozero::pbf_writer begin() { return protozero::pbf_writer(message_); }
  void end(proto::Profile as) { profile_.add_message(as, std::exchange(message_, {})); }

  int64_t text(const std::string& string) {
    const auto [known, isNew] = strings_.try_emplace(string, strings_.size());
    if (isNew) profile_.add_string(proto::kString, printable(string));
    return known->second;
  }

  void addValueType(proto::Profile as, const std::string& type, const std::string& unit) {
    protozero::pbf_writer message = begin();
    message.add_int64(proto::kType, text(type));
    message.add_int64(proto::kUnit, text(unit));
    end(as);
  }

  uint64_t function(const Frame& frame) {
    const std::pair key{text(nameOfFrame(frame)), text(frame.file.value_or(""))};
    const auto [known, isNew] = functions_.try_emplace(key, functions_.size() + 1);
    if (!isNew) return known->second;
    protozero::pbf_writer message = begin();
    message.add_uint64(proto::kFunctionId, known->second);
    message.add_int64(proto::kName, key.first);
    // Where the two names are the same, pprof cuts whatever is in brackets out of them.
    if (frame.symbol) message.add_int64(proto::kSystemName, text(*frame.symbol));
    message.add_int64(proto::kFile, key.second);
    end(proto::kFunction);
    return known->second;
  }

  uint64_t location(const Frame& frame) {
    const std::pair key{function(frame), frame.line.value_or(0)};
    const auto [known, isNew] = locations_.try_emplace(key, locations_.size() + 1);
    if (!isNew) return known->second;
    protozero::pbf_writer message = begin();
    message.add_uint64(proto::kLocationId, known->second);
    message.add_uint64(proto::kInMapping, 1);
    protozero::pbf_writer line(message, proto::kLine);
    line.add_uint64(proto::kOfFunction, key.first);
    line.add_uint64(proto::kLineNumber, key.second);
    line.commit();
    end(proto::kLocation);
    return known->second;
  }

  std::string bytes_;
  protozero::pbf_writer profile_{bytes_};
  std::string message_;
  std::map<std::string, int64_t> strings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> locations_;
};

std::string gzipped(std::string bytes) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  if (bytes.size() > INT32_MAX) throw Error("the profile is larger than pprof reads. Give --top.");
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWithGzipHeader, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  MEMWALK_CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

void writePprof(const Profile& given, std::ostream& out) {
  const std::vector<WeightedStack>& stacks = given.stacks;
  const bool withAllocated =
      std::any_of(stacks.begin(), stacks.end(),
                  [](const WeightedStack& stack) { return stack.allocated.has_value(); });
  PprofProfile profile(given.header);
  if (withAllocated) profile.addSampleTypes("alloc");
  profile.addSampleTypes("inuse");
  for (const WeightedStack& stack : stacks) profile.addSample(stack, withAllocated);
  out << gzipped(profile.bytes());
}

}  // namespace memwalk
