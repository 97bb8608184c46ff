#include "allocators/plugin/plugin_allocator.hpp"

#include "allocators/plugin/plugin.hpp"
#include "allocators/plugin/reader.hpp"
#include "allocators/plugin/sink.hpp"
#include "base/error.hpp"

namespace memwalk::plugin {
namespace {

class PluginAllocator final : public Allocator {
 public:
  explicit PluginAllocator(std::shared_ptr<const Plugin> plugin)
      : plugin_(std::move(plugin)), calls_(plugin_->allocator()), state_(calls_.state_size) {}

  std::string_view name() const override { return plugin_->name(); }
  bool mayBeMalloc() const override { return (calls_.flags & MEMWALK_ALLOCATOR_IS_MALLOC) != 0; }

  // Always true: the user asked for this plug-in, so walk() has to warn if it found nothing.
  bool locate(const Program& program) override {
    const Reader reader(program);
    isFound_ = calls_.locate(&reader, state_.data()) != 0;
    return true;
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    if (!isFound_ || calls_.is_busy == nullptr) return busy;
    const Reader reader(memory);
    for (const Thread& thread : threads) {
      if (thread.isAwake() &&
          calls_.is_busy(&reader, state_.data(), thread.programCounter().value) != 0) {
        busy.push_back(thread.id());
      }
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (!isFound_) {
      return facts.caveats.warn(
          fmt::format("The {} plug-in did not find its allocator here.", name()));
    }
    if (!busyThreads(target.threads, *target.image).empty())
      facts.midUpdate = fmt::format("A thread was inside the {} allocator", name());
    const Program program(target, *target.image);
    const Reader reader(program);
    Sink sink(name(), !mayBeMalloc(), target, facts);
    calls_.walk(&reader, state_.data(), &sink);
    std::move(sink).finish(options, spans);
  }

 private:
  std::shared_ptr<const Plugin> plugin_;
  const memwalk_allocator& calls_;
  std::vector<std::byte> state_;
  bool isFound_ = false;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator(std::shared_ptr<const Plugin> plugin) {
  return std::make_unique<PluginAllocator>(std::move(plugin));
}

}  // namespace memwalk::plugin
