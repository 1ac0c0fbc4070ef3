#include "nccl/bootstrap.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <string_view>
#include <thread>

#include "common/complain.hpp"
#include "common/hash.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

constexpr std::string_view id_prefix = "dtest-standin-";

// The name fills the ID's tail, so that an ID which was passed on only in part is useless.
constexpr std::size_t name_size = 64;
constexpr std::size_t name_offset = NCCL_UNIQUE_ID_BYTES - name_size;

sockaddr_un address_of(const ncclUniqueId& id) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::memcpy(address.sun_path + 1, id.internal + name_offset, name_size);
  return address;
}

Descriptor open_socket() { return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)); }

/// The list of members, with room for one descriptor beside it.
struct Envelope {
  explicit Envelope(std::vector<Member>& members) : data{members.data(), members.size() * sizeof(Member)} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

void send_meeting(const Descriptor& connection, Meeting& meeting) {
  Envelope envelope(meeting.members);
  cmsghdr* attachment = CMSG_FIRSTHDR(&envelope.header);
  attachment->cmsg_level = SOL_SOCKET;
  attachment->cmsg_type = SCM_RIGHTS;
  attachment->cmsg_len = CMSG_LEN(sizeof(int));
  const int fd = meeting.shared_file.get();
  std::memcpy(CMSG_DATA(attachment), &fd, sizeof fd);
  // Fails if that rank has died or aborted since it called in. Its peers then wait in their first collective.
  TEMP_FAILURE_RETRY(sendmsg(connection.get(), &envelope.header, MSG_NOSIGNAL));
}

void serve(Descriptor listener) {
  std::map<int, Member> members;
  std::vector<Descriptor> connections;
  do {
    Descriptor connection(
        static_cast<int>(TEMP_FAILURE_RETRY(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))));
    if (!connection && errno == EINVAL) return;  // Its Service is gone.
    if (!connection) return complain("cannot accept a rank: {}", std::strerror(errno));
    Member member{};
    if (TEMP_FAILURE_RETRY(recv(connection.get(), &member, sizeof member, 0)) != sizeof member) continue;
    if (!members.empty() && member.size != members.begin()->second.size) {
      return complain("ranks disagree on the communicator's size: {} and {}", member.size,
                      members.begin()->second.size);
    }
    if (!members.emplace(member.rank, member).second) return complain("rank {} joined twice", member.rank);
    connections.push_back(std::move(connection));
  } while (members.empty() || std::ssize(members) < members.begin()->second.size);
  listener = {};

  Meeting meeting{{}, Descriptor(memfd_create("dtest-standin", MFD_CLOEXEC))};
  if (!meeting.shared_file) return complain("cannot create shared memory: {}", std::strerror(errno));
  for (const auto& [rank, member] : members) meeting.members.push_back(member);
  for (const auto& connection : connections) send_meeting(connection, meeting);
}

/// No descriptor, with errno set, on failure.
Descriptor listen_at(const ncclUniqueId& id) {
  const sockaddr_un address = address_of(id);
  Descriptor listener = open_socket();
  if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return {};
  }
  return listener;
}

ncclResult_t start_serving(Descriptor listener) {
  if (!listener) return fail(ncclSystemError, "cannot listen for ranks: {}", std::strerror(errno));
  std::thread(serve, std::move(listener)).detach();
  return ncclSuccess;
}

}  // namespace

ncclResult_t create_id(ncclUniqueId& id) {
  // Binary like a real ID, with a zero byte first to catch code that treats it as a string.
  id = {};
  char* name = id.internal + name_offset;
  const bool named = getrandom(name, name_size, 0) == name_size;
  id_prefix.copy(name, id_prefix.size());
  return start_serving(named ? listen_at(id) : Descriptor());
}

ncclUniqueId derive_id(const ncclUniqueId& parent, std::uint64_t salt) {
  ncclUniqueId id = parent;
  const std::uint64_t tail = mix(hash({parent.internal, sizeof parent.internal}) ^ salt);
  std::memcpy(std::end(id.internal) - sizeof tail, &tail, sizeof tail);
  return id;
}

Service::~Service() {
  if (listener_) shutdown(listener_.get(), SHUT_RDWR);
}

ncclResult_t Service::start(const ncclUniqueId& id) {
  listener_ = listen_at(id);
  return start_serving(Descriptor(listener_ ? fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0) : -1));
}

Descriptor call_in(const ncclUniqueId& id, const Member& self) {
  if (std::string_view(id.internal + name_offset, id_prefix.size()) != id_prefix) {
    misuse("rank {} was given an ID that did not come whole from ncclGetUniqueId", self.rank);
  }
  const sockaddr_un address = address_of(id);
  Descriptor connection = open_socket();
  if (TEMP_FAILURE_RETRY(
          connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0 ||
      TEMP_FAILURE_RETRY(send(connection.get(), &self, sizeof self, MSG_NOSIGNAL)) != sizeof self) {
    return {};
  }
  return connection;
}

std::optional<Meeting> try_meet(const Descriptor& connection, int size) {
  std::vector<Member> members(static_cast<std::size_t>(size));
  Envelope envelope(members);
  if (recvmsg(connection.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return std::nullopt;
  int fd = -1;
  if (cmsghdr* attachment = CMSG_FIRSTHDR(&envelope.header))
    std::memcpy(&fd, CMSG_DATA(attachment), sizeof fd);
  return Meeting{std::move(members), Descriptor(fd)};
}

}  // namespace standin
