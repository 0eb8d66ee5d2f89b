// gpu.h on the CUDA runtime.
#include "nvidia/launch.h"
#include "nvidia/libraries.h"
#include "sampan/plugin_kit.h"

namespace sampan::cuda {
namespace {

using StreamHandle = Owned<cudaStream_t, cudaStreamDestroy>;

class Graph final : public Recording {
 public:
  explicit Graph(const Destination& destination) : destination_(destination) {}
  ~Graph() override {
    const OnCard current(destination_.card);
    executable_.reset();
  }

  bool instantiate(cudaGraph_t graph) {
    return cudaGraphInstantiateWithFlags(executable_.receiver(), graph, 0) == cudaSuccess;
  }

  void replay() override {
    const OnCard current(destination_.card);
    check(cudaGraphLaunch(executable_, destination_.stream), "launch a graph");
  }

 private:
  const Destination& destination_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

/// The stream is a blocking one: its work follows whatever was queued on CUDA's default stream before. That orders it
/// after the producer of a DLPack input, and after the last reader of a DLPack output whose memory it uses again.
/// Capturing such a stream would forbid the whole process the default stream, so captures use a second one.
class CudaStream final : public Stream {
 public:
  /// The card must be current.
  explicit CudaStream(int card) : destination_{card, nullptr} {
    check(cudaStreamCreateWithFlags(stream_.receiver(), cudaStreamDefault), "create a stream");
    check(cudaStreamCreateWithFlags(capturing_.receiver(), cudaStreamNonBlocking), "create a stream");
    destination_.stream = stream_;
  }

  ~CudaStream() override {
    const OnCard current(destination_.card);
    cudaStreamSynchronize(stream_);
    const auto lock = exclude_captures();
    blas_.reset();
    dnn_.reset();
    capturing_.reset();
    stream_.reset();
  }

  void upload(void* to, const void* from, size_t bytes) override {
    const OnCard current(destination_.card);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_), "copy to the card");
  }

  void download(void* to, const void* from, size_t bytes) override {
    const OnCard current(destination_.card);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_), "copy from the card");
  }

  void launch(const Kernel& kernel) override {
    const OnCard current(destination_.card);
    check(launch_kernel(kernel, destination_.stream), "launch a kernel");
  }

  void wait() override {
    const OnCard current(destination_.card);
    check(cudaStreamSynchronize(stream_), "finish the card's work");
  }

  std::unique_ptr<LibraryCall> prepare(const Gemm& gemm) override { return prepare_with(blas_, open_cublas_lt, gemm); }
  std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) override {
    return prepare_with(dnn_, open_cudnn, convolution);
  }

  std::unique_ptr<Recording> record(const std::function<void()>& launches) override {
    const OnCard current(destination_.card);
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    auto recording = std::make_unique<Graph>(destination_);
    if (capture(launches, graph.receiver()) && recording->instantiate(graph)) return recording;
    cudaGetLastError();
    return nullptr;
  }

  double seconds_for(const std::function<void()>& launches) override {
    const OnCard current(destination_.card);
    Owned<cudaEvent_t, cudaEventDestroy> start;
    Owned<cudaEvent_t, cudaEventDestroy> end;
    check(cudaEventCreate(start.receiver()), "create an event");
    check(cudaEventCreate(end.receiver()), "create an event");
    check(cudaEventRecord(start, stream_), "record an event");
    launches();
    check(cudaEventRecord(end, stream_), "record an event");
    wait();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, end), "time a kernel");
    return milliseconds / 1e3;
  }

 private:
  /// A library starts when it is first needed, since that takes long and some memory.
  template <class Problem, class Open>
  std::unique_ptr<LibraryCall> prepare_with(std::unique_ptr<Library<Problem>>& library, Open open,
                                            const Problem& problem) {
    const OnCard current(destination_.card);
    if (!library) {
      const auto lock = exclude_captures();
      library = open(destination_);
    }
    return library->prepare(problem);
  }

  /// Another library in the process can spoil a capture, so a failure here is no error. One that has another cause will
  /// happen again, and be reported, when the same launches are made directly.
  bool capture(const std::function<void()>& launches, cudaGraph_t* graph) {
    const auto lock = exclude_captures();
    if (cudaStreamBeginCapture(capturing_, cudaStreamCaptureModeThreadLocal) != cudaSuccess) return false;
    destination_.stream = capturing_;
    bool is_whole = true;
    try {
      launches();
    } catch (const std::exception&) {
      is_whole = false;
    }
    destination_.stream = stream_;
    return cudaStreamEndCapture(capturing_, graph) == cudaSuccess && is_whole;
  }

  Destination destination_;
  StreamHandle stream_, capturing_;
  std::unique_ptr<Library<Gemm>> blas_;
  std::unique_ptr<Library<Convolution>> dnn_;
};

class Card final : public Gpu {
 public:
  explicit Card(int index) : index_(index) {
    const OnCard current(index);
    check(cudaSetDevice(index), "open the card");
    check(check_kernels_fit_card(), "load the kernels");
  }

  int32_t dlpack_type() const override { return 2; }

  Memory allocate(size_t bytes) override {
    const OnCard current(index_);
    void* address = nullptr;
    check(cudaMalloc(&address, bytes), ("allocate " + std::to_string(bytes) + " bytes").c_str());
    return owned(address, cudaFree);
  }

  Memory allocate_pinned(size_t bytes) override {
    const OnCard current(index_);
    void* address = nullptr;
    check(cudaHostAlloc(&address, bytes, cudaHostAllocMapped), "pin host memory");
    return owned(address, cudaFreeHost);
  }

  std::unique_ptr<Stream> create_stream() override {
    const OnCard current(index_);
    return std::make_unique<CudaStream>(index_);
  }

 private:
  Memory owned(void* address, cudaError_t (*release)(void*)) const {
    return {static_cast<std::byte*>(address), [card = index_, release](std::byte* block) {
              const OnCard current(card);
              const auto lock = exclude_captures();
              // Another library may still be reading a DLPack output there.
              cudaStreamSynchronize(cudaStreamLegacy);
              release(block);
            }};
  }

  int index_;
};

}  // namespace

std::vector<CardInfo> describe_cards() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  check(status == cudaSuccess && count == 0 ? cudaErrorNoDevice : status, "find a card");
  std::vector<CardInfo> all;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, index), "query a card");
    all.push_back({std::string(card.name) + ", " + std::to_string(card.totalGlobalMem >> 20) +
                   " MiB, compute capability " + std::to_string(card.major) + "." + std::to_string(card.minor)});
    if (10 * card.major + card.minor < oldest_compute_capability())
      all.back().problem =
          "the card is older than those that the plug-in was built for; use device \"cpu\", or build it with "
          "CUDAARCHS=native";
  }
  return all;
}

std::unique_ptr<Gpu> open_card(int index) { return std::make_unique<Card>(index); }

}  // namespace sampan::cuda
