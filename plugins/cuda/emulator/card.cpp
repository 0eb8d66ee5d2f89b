// gpu.h on the host, for tests. It is no GPU, and says nothing about speed or about NVIDIA's own software.
//
// Work is queued and only done when somebody waits for it, so memory that is reused too early gives a wrong answer.
#include <map>
#include <mutex>
#include <utility>

#include "blocks.h"
#include "libraries.h"
#include "sampan/plugin_kit.h"

/// Tests read this through ctypes.
struct EmulatorCounts {
  int64_t launches, recordings, replays, preparations, allocations, bytes_in_use, bytes_copied;
};
extern "C" {
__attribute__((visibility("default"))) EmulatorCounts sampan_emulator_counts;
}

namespace sampan::cuda::emulator {
namespace {

constexpr size_t capacity = size_t{1} << 30;
constexpr size_t workspace_size = 1000;

using Work = std::vector<std::function<void()>>;

/// One lock guards all of it, and the counts.
struct Machine {
  std::mutex mutex;
  std::map<const std::byte*, size_t, std::greater<>> blocks;
};

Machine& machine() {
  static auto* const only = new Machine;  // a model may be freed after static objects are
  return *only;
}

void count(int64_t& counter, size_t amount = 1) {
  const std::lock_guard lock(machine().mutex);
  counter += static_cast<int64_t>(amount);
}

class QueueStream final : public Stream {
 public:
  void upload(void* to, const void* from, size_t bytes) override { copy(to, from, bytes, to); }
  void download(void* to, const void* from, size_t bytes) override { copy(to, from, bytes, from); }
  void launch(const Kernel& kernel) override {
    queue_launch([kernel] { run_blocks(kernel); });
  }

  void wait() override {
    demand(captured_ == nullptr, "nothing waits during a capture");
    const std::lock_guard lock(machine().mutex);
    for (const auto& work : std::exchange(queued_, {})) work();
  }

  std::unique_ptr<LibraryCall> prepare(const Gemm& gemm) override { return std::make_unique<Call<Gemm>>(*this, gemm); }
  /// A real library may have no algorithm for anything. This one has none for a dilation of 3.
  std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) override {
    return convolution.across.dilation == 3 ? nullptr : std::make_unique<Call<Convolution>>(*this, convolution);
  }

  std::unique_ptr<Recording> record(const std::function<void()>& launches) override {
    count(sampan_emulator_counts.recordings);
    auto graph = std::make_unique<Graph>(*this);
    captured_ = graph->work.get();
    launches();
    captured_ = nullptr;
    return graph;
  }

  double seconds_for(const std::function<void()>& launches) override {
    launches();
    wait();
    return 0;
  }

 private:
  template <class Problem>
  struct Call final : LibraryCall {
    Call(QueueStream& stream, const Problem& problem) : stream(stream), problem(problem) {
      check(problem);
      count(sampan_emulator_counts.preparations);
    }
    size_t workspace_bytes() const override { return workspace_size; }
    bool launch(const LibraryAddresses& at) override {
      stream.queue_launch([problem = problem, at] {
        demand(reinterpret_cast<uintptr_t>(at.workspace) % 256 == 0, "a workspace is aligned to 256 bytes");
        demand_device_memory(at.workspace, workspace_size);
        std::memset(at.workspace, 0xff, workspace_size);
        compute(problem, at);
      });
      return true;
    }
    QueueStream& stream;
    Problem problem;
  };

  struct Graph final : Recording {
    explicit Graph(QueueStream& stream) : stream(stream) {}
    void replay() override {
      count(sampan_emulator_counts.replays);
      stream.queue([all = work] {
        for (const auto& each : *all) each();
      });
    }
    QueueStream& stream;
    std::shared_ptr<Work> work = std::make_shared<Work>();
  };

  void queue(std::function<void()> work) {
    demand(captured_ == nullptr, "only launches are captured");
    const std::lock_guard lock(machine().mutex);
    queued_.push_back(std::move(work));
  }

  void queue_launch(std::function<void()> work) {
    if (captured_ != nullptr) return captured_->push_back(std::move(work));
    count(sampan_emulator_counts.launches);
    queue(std::move(work));
  }

  void copy(void* to, const void* from, size_t bytes, const void* on_device) {
    count(sampan_emulator_counts.bytes_copied, bytes);
    queue([=] {
      demand_device_memory(on_device, bytes);
      std::memcpy(to, from, bytes);
    });
  }

  Work queued_;
  Work* captured_ = nullptr;
};

Memory host_block(size_t bytes) {
  constexpr std::align_val_t alignment{256};
  auto* address = static_cast<std::byte*>(operator new(bytes, alignment));
  std::memset(address, 0xff, bytes);
  return {address, [](std::byte* block) {
            const std::lock_guard lock(machine().mutex);
            if (const auto entry = machine().blocks.extract(block))
              sampan_emulator_counts.bytes_in_use -= static_cast<int64_t>(entry.mapped());
            operator delete(block, alignment);
          }};
}

class EmulatedCard final : public Gpu {
 public:
  int32_t dlpack_type() const override { return 12; }

  Memory allocate(size_t bytes) override {
    demand(bytes > 0, "an allocation has bytes");
    const std::lock_guard lock(machine().mutex);
    if (bytes > capacity - sampan_emulator_counts.bytes_in_use)
      throw kit::OutOfMemory("could not allocate " + std::to_string(bytes) + " bytes");
    Memory memory = host_block(bytes);
    machine().blocks.emplace(memory.get(), bytes);
    sampan_emulator_counts.bytes_in_use += static_cast<int64_t>(bytes);
    ++sampan_emulator_counts.allocations;
    return memory;
  }

  Memory allocate_pinned(size_t bytes) override { return host_block(bytes); }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<QueueStream>(); }
};

}  // namespace

void demand(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(std::string("the plug-in broke the rule that ") + rule);
}

void demand_device_memory(const void* first, size_t bytes) {
  const auto* begin = static_cast<const std::byte*>(first);
  const auto block = machine().blocks.lower_bound(begin);
  demand(block != machine().blocks.end() && begin + bytes <= block->first + block->second,
         "the card only touches its own memory");
}

}  // namespace sampan::cuda::emulator

namespace sampan::cuda {

std::vector<CardInfo> describe_cards() { return {{"the cuda plug-in's kernels on the host, for tests: not a GPU"}}; }

std::unique_ptr<Gpu> open_card(int) { return std::make_unique<emulator::EmulatedCard>(); }

}  // namespace sampan::cuda
