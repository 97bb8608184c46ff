// The tutorial's program: a service that quotes prices, and caches its quotes.

#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <unordered_map>

struct Request {
  long id;
  std::string product;
};

struct Quote {
  long cents;
  std::string page;
};

class PriceService {
 public:
  const Quote& quote(const Request& request) {
    const std::string key = request.product + "/" + std::to_string(request.id);
    if (!cache_.contains(key)) cache_[key] = makeQuote(request.product);
    return cache_[key];
  }

 private:
  static Quote makeQuote(const std::string& product) {
    return {1999, "<h1>" + product + "</h1>" + std::string(2000, '.')};
  }

  std::unordered_map<std::string, Quote> cache_;
};

PriceService service;

// Its clients ask about fifty products. It is busy at first, and then gets 500 requests a second.
int main() {
  constexpr long kRush = 20'000;
  for (long id = 0;; ++id) {
    service.quote({id, "product" + std::to_string(id % 50)});
    if (id == kRush) std::cout << "serving" << std::endl;
    if (id > kRush) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}
