#include <regex>

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "launcher/secrets.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

TEST_SUITE("settings") {
  TEST_CASE("a rerun line has only the launcher's harmless values") {
    const std::vector<std::pair<std::string, std::string>> rows{
        {"-x HF_TOKEN=hunter2", R"(-x HF_TOKEN="$HF_TOKEN")"},
        {"-xHF_TOKEN=hunter2", R"(-xHF_TOKEN="$HF_TOKEN")"},
        {"-x A=held -x B -x NCCL_ALGO=Ring -x C=1", R"(-x A="$HOLDER" -x B -x NCCL_ALGO=Ring -x C=1)"},
        {"-x NCCL_SOCKET_MAGIC=0xfeed", R"(-x NCCL_SOCKET_MAGIC="$NCCL_SOCKET_MAGIC")"},
        {"-genv KEY hunter2 -env B=hunter2", R"(-genv KEY "$KEY" -env B="$B")"},
        {"-genv KEY -hunter2", R"(-genv KEY "$KEY")"},
        {"--export=ALL,KEY=hun,ter2,NCCL_DEBUG=INFO", R"(--export=ALL,KEY="$KEY",NCCL_DEBUG=INFO)"},
        {"--mca mca_base_env_list KEY=hunter2", R"(--mca mca_base_env_list "$mca_base_env_list")"},
        {"--mca coll ^han --mca plm_rsh_agent sh", "--mca coll '^han' --mca plm_rsh_agent sh"},
        {"--token hunter2 --comment=hunter2", R"(--token "$token" --comment="$comment")"},
        {"--token -hunter2 -psecret hunter2== -N2 -l", R"(--token "$token" "$ARGUMENT" "$ARGUMENT" -N2 -l)"},
        {"--export=KEY=a,hunter2==", R"(--export=KEY="$KEY")"},
        {"--host a:2,b:2 env KEY=hunter2", R"(--host a:2,b:2 env KEY="$KEY")"},
        {"--map-by ppr:2:node:PE=4 --mpi=pmix --tune /dev/null",
         "--map-by ppr:2:node:PE=4 --mpi=pmix --tune /dev/null"},
    };
    const std::regex with_default{R"(\$\{(\w+)-not-set-for-the-rerun\})"};
    for (const auto& [typed, shown] : rows) {
      const Arguments words = without_secrets(shell_words(typed), {"HOLDER=held"}).words;
      CHECK(std::regex_replace(fmt::format("{}", fmt::join(words, " ")), with_default, "$$$1") == shown);
    }
  }

  TEST_CASE("a line of shell words splits into them again") {
    const std::vector<std::string> words{"plain", "two words", "it's", "", "back\\slash", "'"};
    std::string line;
    for (const std::string& word : words) line += " " + shell_word(word);
    CHECK(shell_words(line.substr(1)) == words);
  }
}

}  // namespace
}  // namespace dtest
