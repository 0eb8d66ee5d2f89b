#include <thread>

#include <gmock/gmock.h>

#include "line_reader.h"
#include "paddle/include/paddle_inference_api.h"
#include "sampan/model.h"

namespace paddle_infer {
namespace {

using line_reader::stripes;
using testing::ElementsAre;
using testing::HasSubstr;

auto throws(const std::string& text) { return testing::ThrowsMessage<std::runtime_error>(HasSubstr(text)); }

Config reader_config() { return {line_reader::program, line_reader::parameters}; }

/// What Sampan's own API gives.
std::vector<float> expected(int width, const sampan::LoadOptions& options = {}) {
  const std::vector<float> pixels = stripes(width);
  const sampan::Model model = sampan::Model::load(line_reader::folder, options);
  const sampan::Tensor scores = model.run({sampan::Tensor::borrow({1, 1, 32, width}, pixels.data())})[0];
  return {scores.values<float>().begin(), scores.values<float>().end()};
}

std::vector<float> output_of(Predictor& predictor) {
  const std::unique_ptr<Tensor> output = predictor.GetOutputHandle(predictor.GetOutputNames()[0]);
  std::vector<float> scores(size_t{96} * output->shape().at(1));
  output->CopyToCpu(scores.data());
  return scores;
}

std::vector<float> predict(Predictor& predictor, int width = 64) {
  const std::unique_ptr<Tensor> input = predictor.GetInputHandle("x");
  input->Reshape({1, 1, 32, width});
  input->CopyFromCpu(stripes(width).data());
  EXPECT_TRUE(predictor.Run());
  return output_of(predictor);
}

std::vector<float> predict(const Config& config) { return predict(*CreatePredictor(config)); }

TEST(PaddleConfig, NamesAModelInEveryWay) {
  const std::string program = line_reader::contents(line_reader::program);
  const std::string parameters = line_reader::contents(line_reader::parameters);
  Config in_memory;
  in_memory.SetModelBuffer(program.data(), program.size(), parameters.data(), parameters.size());
  for (const Config& config :
       {reader_config(), Config(line_reader::folder), Config(line_reader::folder, "inference"), in_memory}) {
    EXPECT_EQ(predict(config), expected(64)) << config.Summary();
  }
  EXPECT_THAT([] { Config("missing.json", "missing.pdiparams"); }, throws("missing.json"));
  EXPECT_THAT([] { CreatePredictor(Config()); }, throws("names no model"));
}

TEST(PaddleConfig, HonoursTheSwitchesThatChangeTheNumbers) {
  Config plain = reader_config();
  plain.SwitchIrOptim(false);
  Config direct = reader_config();
  direct.pass_builder()->DeletePass("winograd");
  direct.DeletePass("matmul_transpose_reshape_fuse_pass");
  Config narrow = reader_config();
  narrow.EnableMkldnnBfloat16();
  narrow.SetBfloat16Op({"conv2d"});
  for (const auto& [config, options] : std::vector<std::pair<Config, sampan::LoadOptions>>{
           {plain, {.optimize = false}},
           {direct, {.disable = {"winograd"}}},
           {narrow, {.precision = "bf16", .bfloat16_op_types = {"conv2d"}}}}) {
    EXPECT_EQ(predict(config), expected(64, options)) << config.Summary();
    EXPECT_NE(predict(config), expected(64)) << config.Summary();
  }
}

TEST(PaddleConfig, DeletingThePlacementPassCancelsBfloat16) {
  Config config = reader_config();
  config.EnableMkldnnBfloat16();
  config.SetBfloat16Op({"conv2d"});
  config.DeletePass("cpu_bfloat16_placement_pass");
  EXPECT_EQ(predict(config), expected(64));
  config.pass_builder()->AppendPass("cpu_bfloat16_placement_pass");
  EXPECT_NE(predict(config), expected(64));
}

TEST(PaddleConfig, HintsChangeNothingAndSayNothing) {
  Config config = reader_config();
  config.DisableMKLDNN();
  config.EnableNewIR();
  config.SetCpuMathLibraryNumThreads(100000);
  testing::internal::CaptureStderr();
  EXPECT_EQ(predict(config), expected(64));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_FALSE(config.onednn_enabled());
}

TEST(PaddleConfig, WarnsOnceOfWhatItCannotHonour) {
  Config config = reader_config();
  config.EnableUseGpu(100, 9999, PrecisionType::kHalf);
  config.EnableTensorRtEngine();
  testing::internal::CaptureStderr();
  EXPECT_EQ(predict(config), expected(64));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), AllOf(HasSubstr("TensorRT"), HasSubstr("running on the CPU")));
  testing::internal::CaptureStderr();
  EXPECT_EQ(predict(config), expected(64));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(PaddlePredictor, HandlesLastWhileShapesChange) {
  Predictor predictor(reader_config());
  EXPECT_THAT(predictor.GetInputTensorShape().at("x"), ElementsAre(-1, 1, 32, -1));
  const std::unique_ptr<Tensor> input = predictor.GetInputHandle("x");
  const std::unique_ptr<Tensor> output = predictor.GetOutputHandle(predictor.GetOutputNames()[0]);
  EXPECT_THAT(output->shape(), ElementsAre(0));
  for (const int width : {64, 40, 96}) {
    input->Reshape({1, 1, 32, width});
    std::ranges::copy(stripes(width), input->mutable_data<float>(PlaceType::kCPU));
    for (int again = 0; again < 2; ++again) {
      predictor.Run();
      predictor.TryShrinkMemory();
      EXPECT_THAT(output->shape(), ElementsAre(1, width / 4, 96));
      PlaceType place{};
      int size = 0;
      const float* scores = output->data<float>(&place, &size);
      EXPECT_EQ(std::vector(scores, scores + size), expected(width));
    }
  }
}

TEST(PaddlePredictor, ReadsSharedDataInPlaceAndNeverWritesIt) {
  Predictor predictor(reader_config());
  std::vector<float> shared(size_t{32} * 64);
  predictor.GetInputHandle("x")->ShareExternalData(shared.data(), {1, 1, 32, 64}, PlaceType::kCPU);
  std::ranges::copy(stripes(64), shared.begin());
  predictor.Run();
  EXPECT_EQ(output_of(predictor), expected(64));
  predictor.GetInputHandle("x")->CopyFromCpu(std::vector<float>(shared.size()).data());
  EXPECT_EQ(shared, stripes(64));
}

TEST(PaddlePredictor, ExplainsMisuseAndStaysUsable) {
  Predictor predictor(reader_config());
  const std::unique_ptr<Tensor> input = predictor.GetInputHandle("x");
  const std::unique_ptr<Tensor> output = predictor.GetOutputHandle(predictor.GetOutputNames()[0]);
  std::vector<std::int32_t> integers(size_t{32} * 64);
  EXPECT_THAT([&] { predictor.GetInputHandle("y"); }, throws(R"(no input "y")"));
  EXPECT_THAT([&] { predictor.Run(); }, throws(R"("x" has no data)"));
  EXPECT_THAT([&] { input->CopyFromCpu(integers.data()); }, throws("call Reshape first"));
  EXPECT_THAT([&] { input->Reshape({-1, 1, 32, 64}); }, throws("negative size"));
  predict(predictor);
  EXPECT_THAT([&] { output->CopyToCpu(integers.data()); }, throws("holds float32, not int32"));
  EXPECT_THAT([&] { input->mutable_data<float>(PlaceType::kGPU); }, throws("kCPU"));
  input->CopyFromCpu(integers.data());
  EXPECT_THAT([&] { predictor.Run(); }, throws("the dtype differs"));
  EXPECT_THAT([&] { output->CopyToCpu(integers.data()); }, throws("has no data"));
  input->Reshape({1, 1, 32, 80});
  EXPECT_THAT([&] { predictor.Run(); }, throws("since it was reshaped"));
  EXPECT_EQ(predict(predictor), expected(64));
}

TEST(PaddlePredictor, ClonesAreIndependent) {
  services::PredictorPool pool(reader_config(), 3);
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i)
    threads.emplace_back([&pool, i] { EXPECT_EQ(predict(*pool.Retrieve(i), 40 + 8 * i), expected(40 + 8 * i)); });
  for (std::thread& thread : threads) thread.join();
  predict(*pool.Retrieve(0)->Clone(), 96);
  EXPECT_EQ(output_of(*pool.Retrive(0)), expected(40));
  EXPECT_THAT([&] { pool.Retrieve(3); }, throws("none has index 3"));
}

}  // namespace
}  // namespace paddle_infer
