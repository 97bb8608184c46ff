// The C++ library's containers, each with a count of its own. test_declared_cxx.py has them.
//
//   containers            all of it is reachable
//   containers cleared    it also has vectors that were filled and cleared
//   containers reserved   the same, but they were never filled
//   containers cycles     it also loses objects that own each other
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "target.h"

namespace {

std::string longText(int number) { return std::string(40, 's') + std::to_string(number); }

struct Event {
  long time = 0;
  std::string message = longText(0);
};

struct User {
  std::string name;
  std::vector<Event> events;
};

struct Named {
  virtual ~Named() = default;
  std::string title = longText(1);
};

struct Shape {
  virtual ~Shape() = default;
};

template <class Number, unsigned long kSides>
struct Polygon : Named, Shape {
  std::vector<Number> corners = std::vector<Number>(kSides);
};

struct Session {
  std::weak_ptr<Session> self;
  std::shared_ptr<Session> peer;
  std::string token = longText(2);
};

struct Tree {
  std::vector<Tree> children;
  char payload[64] = {};
};

struct Buffer {
  std::vector<char> data;
};

struct Cache {
  const User* mostRecent = nullptr;  // it borrows, and so is no holder
  std::unordered_map<int, User> byUser;
  std::map<std::string, std::unique_ptr<Event>> byName;
  std::set<long> seen;
  std::list<Event> history;
  std::forward_list<Event> undo;
  std::deque<Event> inbox;
  std::vector<std::unique_ptr<Shape>> shapes;
  std::vector<std::shared_ptr<Session>> sessions;
  std::vector<std::shared_ptr<Event>> adopted;
  std::optional<std::vector<Event>> spare;
  std::variant<int, std::list<Event>> either;
  std::vector<std::function<void()>> callbacks;
  std::unique_ptr<Event[]> ring;
  Tree tree;
};

void grow(Tree& tree, int depth) {
  tree.children.resize(depth == 0 ? 0 : 3);
  for (Tree& child : tree.children) grow(child, depth - 1);
}

NOINLINE void fill(Cache& cache) {
  for (int i = 0; i < 500; ++i) {
    cache.byUser[i] = {longText(i), std::vector<Event>(12)};
    cache.byUser[i].events.resize(10);
  }
  cache.mostRecent = &cache.byUser[7];
  for (int i = 0; i < 510; ++i) cache.byName[longText(i)] = std::make_unique<Event>();
  for (int i = 0; i < 520; ++i) cache.seen.insert(i);
  cache.history.resize(530);
  cache.undo.resize(540);
  cache.inbox.resize(750);
  for (int i = 0; i < 200; ++i) cache.inbox.pop_front();
  for (int i = 0; i < 560; ++i)
    cache.shapes.push_back(std::make_unique<Polygon<unsigned long, 5>>());
  for (int i = 0; i < 570; ++i) {
    const auto& session = cache.sessions.emplace_back(std::make_shared<Session>());
    session->self = session;
  }
  for (int i = 0; i < 580; ++i) cache.adopted.emplace_back(new Event);
  cache.spare.emplace(590);
  cache.either = std::list<Event>(600);
  for (int i = 0; i < 610; ++i)
    cache.callbacks.emplace_back([captured = longText(i)] { escape(&captured); });
  cache.ring = std::make_unique<Event[]>(620);
  grow(cache.tree, 6);
}

NOINLINE void loseCycles() {
  for (int i = 0; i < 1000; ++i) {
    const auto first = std::make_shared<Session>();
    first->peer = std::make_shared<Session>();
    first->peer->peer = first;
    escape(first.get());
  }
}

}  // namespace

Cache cache;
std::vector<Buffer> buffers;

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  fill(cache);
  if (hasWord(argc, argv, "cleared") || hasWord(argc, argv, "reserved")) buffers.resize(10);
  for (Buffer& buffer : buffers) {
    buffer.data.reserve(4 << 20);
    if (hasWord(argc, argv, "cleared")) buffer.data.assign(4 << 20, 'x');
    escape(buffer.data.data());
    buffer.data.clear();
  }
  if (hasWord(argc, argv, "cycles")) loseCycles();
  std::map<int, Event> local;
  for (int i = 0; i < 630; ++i) local[i].time = i;
  scrub();
  announceAndWait();
  escape(&local);
  _exit(0);
}
