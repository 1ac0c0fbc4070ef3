// Uses all that the Gloo backend needs of Gloo. It is run without arguments, only to see that it loads.
#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/alltoallv.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/config.h>
#include <gloo/gather.h>
#include <gloo/math.h>
#include <gloo/reduce.h>
#include <gloo/reduce_scatter.h>
#include <gloo/scatter.h>
#include <gloo/transport/tcp/device.h>
#include <mpi.h>

#include "../framework/src/backend/gloo/abortable.hpp"

struct Mesh : gloo::Context {
  Mesh() : Context(0, GLOO_VERSION) {
    gloo::transport::tcp::attr where;
    where.iface = where.hostname;
    device_ = gloo::transport::tcp::CreateDevice(where);
    transportContext_ =
        std::make_shared<dtest::gloo_backend::AbortableTransport>(getDevice()->createContext(rank, size));
    getPair(1)->connect(transportContext_->createPair(1)->address().bytes());
    setTimeout(std::chrono::seconds(1));
  }
};

template <class Options>
void call(void (*collective)(Options&)) {
  std::remove_const_t<Options> options{std::make_shared<Mesh>()};
  std::byte data{};
  if constexpr (std::is_same_v<Options, gloo::AlltoallvOptions>) {
    options.setInput(&data, std::vector<std::int64_t>{1});
    options.setOutput(&data, std::vector<std::int64_t>{1});
  } else if constexpr (std::is_same_v<Options, gloo::ScatterOptions>) {
    options.setInputs(std::vector{&data}, 1);
    options.setOutput(&data, 1);
  } else if constexpr (!std::is_same_v<Options, gloo::BarrierOptions>) {
    options.setInput(&data, 1);
    options.setOutput(&data, 1);
  }
  collective(options);
}

int main(int count, char** /*arguments*/) {
  int started = 0;
  if (count == 1) return MPI_Initialized(&started);

  using Function = void (*)(void*, const void*, const void*, std::size_t);
  gloo::AllreduceOptions options{std::make_shared<Mesh>()};
  options.setAlgorithm(gloo::AllreduceOptions::Algorithm::BCUBE);
  options.setReduceFunction(Function{&gloo::sum<float>});
  call(gloo::allgather);
  call(gloo::allreduce);
  call(gloo::alltoall);
  call(gloo::alltoallv);
  call(gloo::barrier);
  call(gloo::broadcast);
  call(gloo::gather);
  call(gloo::reduce);
  call(gloo::scatter);
}
