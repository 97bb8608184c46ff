#pragma once

#include <cstdint>
#include <string_view>

namespace memwalk {

// A language runtime that keeps a heap of its own.
enum class Runtime : uint8_t { V8, Jvm, Sgen, Boehm, DotNet, Go, Php, Ruby };

// As a sentence names it: "the JVM".
constexpr std::string_view nameOf(Runtime runtime) {
  switch (runtime) {
    case Runtime::V8: return "V8";
    case Runtime::Jvm: return "the JVM";
    case Runtime::Sgen: return "Mono's SGen";
    case Runtime::Boehm: return "the Boehm collector";
    case Runtime::DotNet: return ".NET";
    case Runtime::Go: return "Go";
    case Runtime::Php: return "PHP";
    case Runtime::Ruby: return "Ruby";
  }
  return {};
}

// As a table names its memory: "JVM heap".
constexpr std::string_view heapNameOf(Runtime runtime) {
  switch (runtime) {
    case Runtime::V8: return "V8 heap";
    case Runtime::Jvm: return "JVM heap";
    case Runtime::Sgen: return "Mono's SGen heap";
    case Runtime::Boehm: return "Boehm collector heap";
    case Runtime::DotNet: return ".NET heap";
    case Runtime::Go: return "Go heap";
    case Runtime::Php: return "PHP heap";
    case Runtime::Ruby: return "Ruby heap";
  }
  return {};
}

}  // namespace memwalk
