#include "sampan/c_api.h"

#include <cstring>
#include <thread>

#include <gmock/gmock.h>

#include "line_reader.h"
#include "sampan/model.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_failure(SampanStatus got, SampanStatus wanted, const std::string& message) {
  EXPECT_EQ(got, wanted) << message;
  EXPECT_THAT(sampan_last_error(), HasSubstr(message));
}

std::vector<int64_t> shape_of(const SampanTensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

SampanTensor view_of(const sampan::Tensor& tensor) {
  return {static_cast<SampanElementType>(tensor.dtype()), tensor.shape().size(), tensor.shape().data(), tensor.bytes()};
}

class CApi : public testing::Test {
 protected:
  CApi() { EXPECT_EQ(sampan_options_create(&options), SAMPAN_OK); }
  ~CApi() override {
    sampan_result_destroy(result);
    sampan_model_destroy(model);
    sampan_options_destroy(options);
  }

  SampanStatus load() { return sampan_model_load(line_reader::folder.c_str(), nullptr, options, &model); }

  /// Runs `input`, and compares every bit with what the C++ API gives under `same`.
  void expect_like_cpp(const sampan::Tensor& input, const sampan::LoadOptions& same) {
    const SampanTensor given = view_of(input);
    ASSERT_EQ(sampan_model_run(model, &given, 1, &result), SAMPAN_OK) << sampan_last_error();
    const std::vector<sampan::Tensor> wanted = sampan::Model::load(line_reader::folder, same).run({input});
    ASSERT_EQ(sampan_model_output_count(model), wanted.size());
    sampan_model_destroy(std::exchange(model, nullptr));
    for (size_t i = 0; i < wanted.size(); ++i) {
      SampanTensor got{};
      ASSERT_EQ(sampan_result_output(result, i, &got), SAMPAN_OK);
      ASSERT_EQ(shape_of(got), wanted[i].shape());
      ASSERT_EQ(static_cast<sampan::DType>(got.type), wanted[i].dtype());
      EXPECT_EQ(std::memcmp(got.data, wanted[i].bytes(), wanted[i].byte_size()), 0);
    }
  }

  const sampan::Tensor stripes = sampan::Tensor::from({1, 1, 32, 64}, line_reader::stripes(64));
  SampanOptions* options = nullptr;
  SampanModel* model = nullptr;
  SampanResult* result = nullptr;
};

TEST_F(CApi, DescribesAndRunsAModelFromMemory) {
  const std::string program = line_reader::contents(line_reader::program);
  const std::string parameters = line_reader::contents(line_reader::parameters);
  ASSERT_EQ(
      sampan_model_load_memory(program.data(), program.size(), parameters.data(), parameters.size(), nullptr, &model),
      SAMPAN_OK);
  const char* name = nullptr;
  SampanTensor input{};
  ASSERT_EQ(sampan_model_input(model, 0, &name, &input), SAMPAN_OK);
  EXPECT_STREQ(name, "x");
  EXPECT_THAT(shape_of(input), ElementsAre(SAMPAN_UNKNOWN_SIZE, 1, 32, SAMPAN_UNKNOWN_SIZE));
  EXPECT_EQ(sampan_version(), sampan::version());
  expect_like_cpp(stripes, {});
}

TEST_F(CApi, PassesItsOptionsOn) {
  const float mean = 100;
  const float scale = 0.01F;
  ASSERT_EQ(sampan_options_set(options, "disable", "winograd"), SAMPAN_OK);
  ASSERT_EQ(sampan_options_add_picture(options, "x", &mean, &scale, 1, false), SAMPAN_OK);
  ASSERT_EQ(sampan_options_add_argmax(options, nullptr, 1, false), SAMPAN_OK);
  ASSERT_EQ(load(), SAMPAN_OK);
  expect_like_cpp(sampan::Tensor::borrow(sampan::DType::uint8, {1, 32, 64, 1}, stripes.bytes()),
                  {.disable = {"winograd"}, .pictures = {{{mean}, {scale}}}, .argmax = {{.axis = 1}}});
}

TEST_F(CApi, RunsIntoTheCallersMemory) {
  ASSERT_EQ(load(), SAMPAN_OK);
  const sampan::Tensor wanted = sampan::Model::load(line_reader::folder).run({stripes})[0];
  const sampan::Tensor room(wanted.dtype(), wanted.shape());
  const SampanTensor input = view_of(stripes);
  SampanTensor output = view_of(room);
  ASSERT_EQ(sampan_model_run_into(model, &input, 1, &output, 1, nullptr), SAMPAN_OK) << sampan_last_error();
  EXPECT_EQ(std::memcmp(room.bytes(), wanted.bytes(), wanted.byte_size()), 0);
  EXPECT_EQ(sampan_model_trim(model), SAMPAN_OK);
  output.rank = 2;
  expect_failure(sampan_model_run_into(model, &input, 1, &output, 1, nullptr), SAMPAN_INPUT_ERROR, "output");
}

TEST_F(CApi, ARunCanBeCancelledOrTimeOut) {
  ASSERT_EQ(load(), SAMPAN_OK);
  SampanRunOptions* limits = nullptr;
  ASSERT_EQ(sampan_run_options_create(&limits), SAMPAN_OK);
  const SampanTensor input = view_of(stripes);
  const auto run = [&] { return sampan_model_run_with(model, &input, 1, limits, &result); };
  EXPECT_EQ(sampan_run_options_set_cancelled(limits, true), SAMPAN_OK);
  expect_failure(run(), SAMPAN_CANCELLED, "stopped");
  EXPECT_EQ(sampan_run_options_set_cancelled(limits, false), SAMPAN_OK);
  EXPECT_EQ(sampan_run_options_set_timeout(limits, 0), SAMPAN_OK);
  expect_failure(run(), SAMPAN_CANCELLED, "deadline");
  expect_failure(sampan_run_options_set_timeout(limits, -1), SAMPAN_INPUT_ERROR, "timeout");
  expect_failure(sampan_run_options_set_threads(limits, -1), SAMPAN_INPUT_ERROR, "threads");
  EXPECT_EQ(sampan_run_options_set_timeout(limits, 3600), SAMPAN_OK);
  EXPECT_EQ(sampan_run_options_set_threads(limits, 3), SAMPAN_OK);
  EXPECT_EQ(run(), SAMPAN_OK) << sampan_last_error();
  sampan_run_options_destroy(limits);
}

TEST_F(CApi, ReportsBadFilesAndOptions) {
  expect_failure(sampan_model_load("nowhere", nullptr, nullptr, &model), SAMPAN_MODEL_ERROR, "nowhere");
  expect_failure(sampan_model_load(nullptr, nullptr, nullptr, &model), SAMPAN_INPUT_ERROR, "path is null");
  expect_failure(sampan_options_set(options, "thread", "2"), SAMPAN_INPUT_ERROR, R"(no option "thread")");
  expect_failure(sampan_options_set(options, "threads", "2x"), SAMPAN_INPUT_ERROR, "must be a number");
  expect_failure(sampan_options_set(options, "optimize", "no"), SAMPAN_INPUT_ERROR, R"("true" or "false")");
  ASSERT_EQ(sampan_options_set(options, "device", "abacus"), SAMPAN_OK);
  expect_failure(load(), SAMPAN_DEVICE_ERROR, "abacus");
  EXPECT_EQ(model, nullptr);
  std::thread([] { EXPECT_STREQ(sampan_last_error(), ""); }).join();
}

TEST_F(CApi, ReportsBadInputsAndStaysUsable) {
  ASSERT_EQ(load(), SAMPAN_OK);
  const std::vector<int64_t> negative{1, -1, 32, 64};
  const int64_t* shape = stripes.shape().data();
  for (const auto& [input, message] : std::vector<std::pair<SampanTensor, std::string>>{
           {{static_cast<SampanElementType>(15), 4, shape, stripes.bytes()}, "15 is not an element type"},
           {{SAMPAN_ELEMENT_INT32, 4, shape, stripes.bytes()}, "the dtype differs"},
           {{SAMPAN_ELEMENT_FLOAT32, 400, shape, stripes.bytes()}, "rank 400"},
           {{SAMPAN_ELEMENT_FLOAT32, 4, nullptr, stripes.bytes()}, "the shape is null"},
           {{SAMPAN_ELEMENT_FLOAT32, 4, negative.data(), stripes.bytes()}, "negative size"},
           {{SAMPAN_ELEMENT_FLOAT32, 4, shape, nullptr}, "the data is null"}}) {
    expect_failure(sampan_model_run(model, &input, 1, &result), SAMPAN_INPUT_ERROR, message);
  }
  expect_failure(sampan_model_run(model, nullptr, 0, &result), SAMPAN_INPUT_ERROR, "was given 0");
  expect_failure(sampan_model_output(model, 1, nullptr, nullptr), SAMPAN_INPUT_ERROR, "out of range");
  expect_like_cpp(stripes, {});
}

}  // namespace
