#include "backend/nccl/log/reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/log/filter.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

NcclLogReader reader_of_file(const std::string& name) {
  std::ifstream file{std::filesystem::path{DTEST_TEST_DATA} / "nccl-logs" / (name + ".log")};
  REQUIRE(file.good());
  NcclLogReader reader;
  for (std::string line; std::getline(file, line);) {
    if (const auto message = info_message(line)) reader.read(*message);
  }
  return reader;
}

Observations observed_in(std::initializer_list<std::string_view> messages) {
  NcclLogReader reader;
  for (const std::string_view message : messages) reader.read(message);
  return reader.take();
}

/// "all_reduce 4 Ring/LL; ? 8 Tree/LL;", where ? stands for a collective that NCCL did not name.
std::string calls_of(const Observations& seen) {
  std::string text;
  for (const auto& [collective, bytes, path] : seen.calls)
    text += fmt::format("{} {} {}/{}; ", collective ? name(*collective) : "?", bytes, path.algorithm,
                        path.protocol);
  return text;
}

std::string links_of(const Observations& seen) { return fmt::format("{}", fmt::join(seen.transports, ", ")); }

std::string offers_for(const std::vector<Offer>& offers, Collective wanted) {
  std::string text;
  for (const auto& [collective, path] : offers) {
    if (collective == wanted) text += fmt::format("{}/{} ", path.algorithm, path.protocol);
  }
  return text;
}

TEST_SUITE("nccl_log") {
  TEST_CASE("each version's own log gives its paths, links and offers") {
    for (const std::string& version :
         std::vector<std::string>{"2.20.5", "2.23.4", "2.24.3", "2.28.9", "2.31.2", "2.32.7"}) {
      CAPTURE(version);
      NcclLogReader reader = reader_of_file(version);
      const Observations seen = reader.take();
      const std::string calls = calls_of(seen);
      const std::string function = version == "2.20.5" ? "?" : "all_reduce";
      for (const char* call :
           {" 4 Ring/LL;", " 8388608 NVLS/Simple;", " 8388608 Ring/LL128;", " 67108864 Ring/Simple;"})
        CHECK(calls == Has{function + call});
      CHECK(calls.find(unknown_path) == std::string::npos);
      CHECK(links_of(seen) == "P2P/CUMEM, NVLS");

      const std::vector<Offer> offers = reader.take_offers();
      CHECK(offers_for(offers, Collective::all_reduce) == Has{"Tree/Simple Ring/LL "});
      CHECK(offers_for(offers, Collective::all_reduce) == Has{"Ring/Simple NVLS/Simple "});
      CHECK(offers_for(offers, Collective::broadcast).find("Tree") == std::string::npos);
      CHECK((reader.take().calls.empty() && reader.take_offers().empty()));
    }
  }

  TEST_CASE("NVLS is no link until a call has run on it") {
    const Observations seen = reader_of_file("2.32.7-sockets").take();
    CHECK(links_of(seen) == "NET/Socket, P2P/CUMEM");
    CHECK(calls_of(seen) == Has{"all_reduce 8388608 Tree/Simple;"});
  }

  TEST_CASE("the shapes of public logs") {
    NcclLogReader reader = reader_of_file("public-shapes");
    const Observations seen = reader.take();
    CHECK(calls_of(seen) ==
          "? 8 Tree/LL; ? 402653184 Ring/Simple; all_reduce 67108864 Ring/Simple; all_gather 1048576 "
          "CopyEngine/Hierarchical; "
          "all_gather 1048576 CopyEngine/cudaMemcpy; ");
    // The file names the provider tcp last, so all plugins' links count as running on it.
    std::vector<std::string> links = seen.transports;
    std::erase_if(links, [](const std::string& link) { return link.ends_with("/tcp"); });
    CHECK(fmt::format("{}", fmt::join(links, ", ")) ==
          "COLLNET/SHARP, COLLNET/SHARP/GDRDMA, NET/AWS Libfabric, NET/AWS Libfabric/GDRDMA, NET/FasTrak, "
          "NET/FasTrak/GDRDMA, NET/IB, NET/IB/GDRDMA, NET/IBext_v6, NET/IBext_v8, NET/IBext_v8/GDRDMA, "
          "NET/SPCX, "
          "NET/SPCX/GDRDMA, NET/Socket, P2P/CUMEM, P2P/IPC, P2P/MNNVL, P2P/direct pointer, P2P/indirect, "
          "SHM/direct");
    CHECK(reader.take_offers().empty());  // No table there is whole.
  }

  TEST_CASE("libfabric on TCP is told from libfabric on EFA") {
    const std::string_view link = "Channel 01/0 : 2[2] -> 10[2] [send] via NET/Libfabric/1";
    CHECK(links_of(observed_in({"NET/OFI Selected provider is efa, fabric is efa (found 1 nics)", link})) ==
          "NET/Libfabric");
    CHECK(links_of(observed_in({"NET/OFI Selected Provider is tcp (found 1 nics)", link})) ==
          "NET/Libfabric, NET/Libfabric/tcp");
  }

  TEST_CASE("what it cannot read is unknown, and never a guess") {
    const auto call = [](std::string_view message) { return calls_of(observed_in({message})); };
    CHECK(call("AllReduce: 8 Bytes -> Ring with LL") == "all_reduce 8 unknown/unknown; ");
    CHECK(call("AllReduce: 8 Bytes -> Algo RING") == "all_reduce 8 unknown/unknown; ");
    CHECK(call("AllReduce [New]: 8 Bytes -> Algo RING proto LL") == "all_reduce 8 unknown/unknown; ");
    CHECK(call("8 Bytes -> Algo 7 proto -1 time 1") == "? 8 unknown/unknown; ");
    CHECK(call("AllReduce: 8 Bytes -> Algo Unknown proto LL") == "all_reduce 8 unknown/LL; ");
    CHECK(call("AllReduce: 8 Bytes -> Algo MESH proto LL256") == "all_reduce 8 MESH/LL256; ");
    CHECK(call("AllReduce [Symmetric]: 8 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1") ==
          "all_reduce 8 Symmetric/AllReduce_AGxLL_R; ");
    CHECK(call("Gather [Copy Engine]: 8 Bytes -> cudaMemcpy; CE synchronization with NVLS") ==
          "gather 8 CopyEngine/cudaMemcpy; ");
    CHECK(call("AllGather [Hierarchical CE]: 8 Bytes -> RMA proxy + CE") ==
          "all_gather 8 CopyEngine/Hierarchical; ");
    CHECK(call("AllReduce: many Bytes -> Algo RING proto LL").empty());
    CHECK(call(" Bytes -> ").empty());
    CHECK(links_of(observed_in({"Channel 00/0 : 0[0] -> 1[1] via WARP/7"})) == "unknown");
    CHECK(links_of(observed_in({"Channel 00/0 : 0[0] -> 1[1] via NET"})) == "unknown");
  }
}

}  // namespace
}  // namespace dtest::testing
