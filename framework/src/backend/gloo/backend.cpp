// Gloo over TCP. This folder uses dtest's public headers alone, as a backend outside the tree would.
#include <fmt/format.h>
#include <gloo/config.h>

#include <dtest/backend.hpp>

#include "communicator.hpp"

namespace dtest::gloo_backend {
namespace {

class GlooBackend final : public Backend {
 public:
  explicit GlooBackend(const BackendSetup& setup) : device_(open_device(setup.one_host)) {}

  [[nodiscard]] Library library() const override {
    return {"Gloo", GLOO_VERSION,
            fmt::format("Gloo {}.{}.{}", GLOO_VERSION_MAJOR, GLOO_VERSION_MINOR, GLOO_VERSION_PATCH)};
  }

  [[nodiscard]] std::vector<std::string> algorithms() const override { return {"ring", "bcube"}; }

  [[nodiscard]] std::vector<KnownDefect> known_defects() const override {
    return {{KnownDefect::Symptom::crash,
             "Gloo divides by zero in an all-gather of no elements "
             "(https://github.com/pytorch/pytorch/issues/85234)",
             [](const Circumstances& c) {
               return c.call.collective == Collective::all_gather && c.call.count == 0 && c.ranks > 1;
             }}};
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& /*call*/, int /*ranks*/,
                                                           const CommSetup& /*setup*/) const override {
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    if (feature == Feature::registration) return "Gloo does not register buffers";
    return std::nullopt;
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return make_communicator(device_, members, setup);
  }

 private:
  Device device_;
};

[[maybe_unused]] const bool registered =
    register_backend({"gloo", "host", [](Platform&, const BackendSetup& setup) {
                        return std::make_unique<GlooBackend>(setup);
                      }});

}  // namespace
}  // namespace dtest::gloo_backend
