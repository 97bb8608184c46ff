#include "target/live/accounts/socket_tables.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include <array>
#include <set>
#include <system_error>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

using Queue = KernelMemory::Queue;

// The name of its list in /proc/PID/net. Empty for a protocol that is not read.
std::string_view protocolOf(pid_t task, int descriptor) {
  std::array<char, 32> name{};
  getxattr(procPath(task, fmt::format("fd/{}", descriptor)).c_str(), "system.sockprotoname",
           name.data(), name.size() - 1);
  static const std::map<std::string_view, std::string_view> kLists = {
      {"TCP", "tcp"},    {"TCPv6", "tcp6"}, {"UDP", "udp"},
      {"UDPv6", "udp6"}, {"UNIX", "unix"},  {"UNIX-STREAM", "unix"}};
  const auto found = kLists.find(name.data());
  return found == kLists.end() ? "" : found->second;
}

// Only a privileged user can ask about another network namespace.
File openSocketDiagnostics(pid_t task) {
  const auto open = [] {
    return File(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  };
  const std::string theirs = procPath(task, "ns/net");
  if (readLink(theirs) == readLink("/proc/self/ns/net")) return open();
  File result;
  try {
    std::thread([&] {
      if (setns(File::open(theirs).descriptor(), CLONE_NEWNET) == 0) result = open();
    }).join();
  } catch (const std::system_error&) {
    // A limit has refused the thread, and these sockets go uncounted.
  }
  return result;
}

void addUnixSocket(Bytes message, SocketTables::Table& table) {
  SocketTables::Row row{{Queue::Kind::Unix, field(message, offsetof(unix_diag_msg, udiag_ino), 4)}};
  for (Bytes rest = slice(message, sizeof(unix_diag_msg)); field(rest, 0, 2) >= sizeof(nlattr);
       rest = slice(rest, roundUp(field(rest, 0, 2), NLA_ALIGNTO))) {
    const uint64_t type = field(rest, offsetof(nlattr, nla_type), 2);
    const Bytes value = slice(rest, sizeof(nlattr));
    if (type == UNIX_DIAG_PEER) row.peer = field(value, 0, 4);
    if (type != UNIX_DIAG_RQLEN) continue;
    row.queue.unread = field(value, offsetof(unix_diag_rqlen, udiag_rqueue), 4);
    row.queue.unsent = field(value, offsetof(unix_diag_rqlen, udiag_wqueue), 4);
  }
  if (row.queue.bytes() != 0) table[row.queue.inode] = row;
}

// /proc/PID/net/unix has no queues.
SocketTables::Table readUnixSockets(pid_t task) {
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = AF_UNIX,
             .udiag_states = ~(1U << TCP_LISTEN),
             .udiag_show = UDIAG_SHOW_RQLEN | UDIAG_SHOW_PEER}};
  SocketTables::Table table;
  const File link = openSocketDiagnostics(task);
  if (send(link.descriptor(), &request, sizeof request, 0) < 0) return table;
  std::vector<std::byte> buffer(32 * kKiB);
  for (ssize_t size = 0; (size = recv(link.descriptor(), buffer.data(), buffer.size(), 0)) > 0;) {
    if (!SocketTables::addUnixMessages(slice(buffer, 0, size), table)) break;
  }
  return table;
}

SocketTables::Table readSockets(pid_t task, std::string_view protocol) {
  if (protocol == "unix") return readUnixSockets(task);
  return SocketTables::parseInternetList(
      readFile(procPath(task, fmt::format("net/{}", protocol))).value_or(""), protocol);
}

}  // namespace

// "0: 0100007F:1F90 0100007F:D2A4 01 00000000:0001FC00 00:00000000 00000000 1000 0 51234 ..."
SocketTables::Table SocketTables::parseInternetList(std::string_view text,
                                                    std::string_view protocol) {
  enum Column { Local = 1, State = 3, Queues = 4, Inode = 9 };
  Table table;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = takeUntil(rest, '\n');
    std::array<std::string_view, Inode + 1> columns;
    for (std::string_view& column : columns) column = takeUntil(line = trimmed(line), ' ');
    takeUntil(columns[Local], ':');
    const uint64_t unsent = parseNumber(takeUntil(columns[Queues], ':'), 16).value_or(0);
    const Queue queue{
        .kind = protocol.starts_with("tcp") ? Queue::Kind::Tcp : Queue::Kind::Udp,
        .inode = parseNumber(columns[Inode]).value_or(0),
        .unread = parseNumber(columns[Queues], 16).value_or(0),
        .unsent = unsent,
        .localPort = static_cast<uint16_t>(parseNumber(columns[Local], 16).value_or(0))};
    // A listening socket's figures count connections.
    if (queue.bytes() != 0 && parseNumber(columns[State], 16) != uint64_t{TCP_LISTEN})
      table[queue.inode] = {queue};
  }
  return table;
}

bool SocketTables::addUnixMessages(Bytes messages, Table& table) {
  while (!messages.empty()) {
    const uint64_t length = field(messages, offsetof(nlmsghdr, nlmsg_len), 4);
    if (length < sizeof(nlmsghdr) ||
        field(messages, offsetof(nlmsghdr, nlmsg_type), 2) != SOCK_DIAG_BY_FAMILY)
      return false;
    addUnixSocket(slice(messages, sizeof(nlmsghdr), length - sizeof(nlmsghdr)), table);
    messages = slice(messages, roundUp(length, NLMSG_ALIGNTO));
  }
  return true;
}

std::vector<Queue> SocketTables::queuesOf(pid_t task, std::span<const OpenSocket> sockets) {
  const std::string space = readLink(procPath(task, "ns/net")).value_or("");
  std::set<uint64_t> own;
  for (const OpenSocket& socket : sockets) own.insert(socket.inode);
  std::vector<Queue> queues;
  for (const OpenSocket& socket : sockets) {
    const std::string_view protocol = protocolOf(task, socket.descriptor);
    if (protocol.empty()) continue;
    const auto [table, isNew] = tables_.try_emplace({space, protocol});
    if (isNew) table->second = readSockets(task, protocol);
    const auto found = table->second.find(socket.inode);
    if (found == table->second.end()) continue;
    auto [queue, peer] = found->second;
    // Both ends of a Unix socket report the same data. It goes under the sender's inode.
    if (peer != 0 && queue.unread != 0) {
      const uint64_t unread = std::exchange(queue.unread, 0);
      if (!own.contains(peer)) queues.push_back({queue.kind, peer, unread});
    }
    if (queue.bytes() != 0) queues.push_back(queue);
  }
  return queues;
}

}  // namespace memwalk
