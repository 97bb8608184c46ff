// Boost is slow to compile, so no other file includes it.
#include "serve/http_server.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <csignal>
#include <deque>
#include <thread>

#include "base/error.hpp"

namespace memwalk {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;
using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<Tcp, asio::io_context::executor_type>;

constexpr size_t kMostConnections = 64;
constexpr size_t kMostRequestBytes = 8192;
constexpr auto kAcceptRetry = std::chrono::milliseconds(100);

// One request and its reply. It lives while one of the two is under way.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Socket socket, const HttpServer::Handler& handler)
      : socket_(std::move(socket)), handler_(handler) {}

  void start() {
    http::async_read(socket_, buffer_, request_,
                     [self = shared_from_this()](ErrorCode error, size_t /*bytes*/) {
                       if (!error) self->reply();
                     });
  }

  void hangUp() {
    ErrorCode ignored;
    socket_.close(ignored);
  }

 private:
  void reply() {
    const bool isHead = request_.method() == http::verb::head;
    HttpReply answer = isHead || request_.method() == http::verb::get
                           ? handler_({request_.target().data(), request_.target().size()})
                           : HttpReply{HttpReply::Status::NotAllowed, "Use GET.\n"};
    response_.result(static_cast<unsigned>(answer.status));
    response_.set(http::field::content_type, answer.contentType);
    response_.set(http::field::allow, "GET, HEAD");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.content_length(answer.body.size());
    if (!isHead) response_.body() = std::move(answer.body);
    http::async_write(socket_, response_,
                      [self = shared_from_this()](ErrorCode /*error*/, size_t /*bytes*/) {});
  }

  Socket socket_;
  const HttpServer::Handler& handler_;
  boost::beast::flat_buffer buffer_{kMostRequestBytes};
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

// Signals are left to the thread that pauses processes, which blocks them while one is paused.
std::thread startWithoutSignals(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread(std::move(work));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const Tcp::endpoint& endpoint, Handler handler)
      : handler_(std::move(handler)), acceptor_(context_.get_executor(), endpoint) {
    const std::string host = endpoint.address().to_string();
    url_ = fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + host + "]" : host,
                       acceptor_.local_endpoint().port());
    accept();
    thread_ = startWithoutSignals([this] { context_.run(); });
  }

  ~Listener() {
    context_.stop();
    thread_.join();
  }

  const std::string& url() const { return url_; }

 private:
  void accept() {
    acceptor_.async_accept([this](ErrorCode error, Socket socket) {
      std::erase_if(exchanges_, [](const auto& exchange) { return exchange.expired(); });
      // The oldest connections are closed, so that stuck clients cannot keep a new one out.
      if (!exchanges_.empty() && (error || exchanges_.size() >= kMostConnections)) {
        exchanges_.front().lock()->hangUp();
        exchanges_.pop_front();
      } else if (error) {
        std::this_thread::sleep_for(kAcceptRetry);
      }
      if (!error) {
        const auto exchange = std::make_shared<Exchange>(std::move(socket), handler_);
        exchanges_.push_back(exchange);
        exchange->start();
      }
      accept();
    });
  }

  Handler handler_;
  asio::io_context context_;
  Acceptor acceptor_;
  std::deque<std::weak_ptr<Exchange>> exchanges_;  // the oldest first
  std::string url_;
  std::thread thread_;
};

HttpServer::HttpServer(const std::string& address, uint16_t port, Handler handler) {
  ErrorCode malformed;
  const asio::ip::address parsed = asio::ip::make_address(address, malformed);
  if (malformed)
    throw UsageError("'{}' is not an IP address. Give one such as 127.0.0.1 or [::1].", address);
  try {
    listener_ = std::make_unique<Listener>(Tcp::endpoint(parsed, port), std::move(handler));
  } catch (const boost::system::system_error& error) {
    throw Error("cannot listen on port {} of {}: {}. Choose another port or address.", port,
                address, errnoText(error.code().value()));
  }
}

HttpServer::~HttpServer() = default;

const std::string& HttpServer::url() const { return listener_->url(); }

}  // namespace memwalk
