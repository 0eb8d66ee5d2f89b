// A user's program in C++ or C, for `python -m bench interfaces`.
//
//   native_bench c|cpp MODEL CALLS               prints the seconds that a run on float32[1, 16] takes
//   native_bench pages DET REC THREADS PPM...    prints the text of each picture
#include <sampan/c_api.h>
#include <sampan/ocr.h>
#include <sampan/sampan.h>

#include <array>
#include <chrono>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

std::array<float, 16> numbers{};

template <class Call>
void print_seconds(int calls, Call call) {
  call();
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / calls << '\n';
}

void time_cpp(const std::string& path, int calls) {
  const auto model = sampan::Model::load(path);
  print_seconds(calls, [&] { static_cast<void>(model.run({sampan::Tensor::borrow({1, 16}, numbers.data())})); });
}

void time_c(const std::string& path, int calls) {
  const auto check = [](SampanStatus status) {
    if (status != SAMPAN_OK) throw std::runtime_error(sampan_last_error());
  };
  SampanModel* model = nullptr;
  check(sampan_model_load(path.c_str(), nullptr, nullptr, &model));
  const std::array<int64_t, 2> shape = {1, 16};
  const SampanTensor input = {SAMPAN_ELEMENT_FLOAT32, 2, shape.data(), numbers.data()};
  print_seconds(calls, [&] {
    SampanResult* result = nullptr;
    SampanTensor output;
    check(sampan_model_run(model, &input, 1, &result));
    check(sampan_result_output(result, 0, &output));
    sampan_result_destroy(result);
  });
  sampan_model_destroy(model);
}

void read_pages(const sampan::ocr::Reader& reader, std::span<const std::string> files) {
  for (const std::string& name : files) {
    std::ifstream file(name, std::ios::binary);
    std::string kind;
    int width = 0, height = 0, brightest = 0;
    file >> kind >> width >> height >> brightest;
    std::vector<std::uint8_t> pixels(size_t{3} * width * height);
    file.ignore().read(reinterpret_cast<char*>(pixels.data()), std::ssize(pixels));
    if (!file || kind != "P6") throw std::runtime_error(name + " is no PPM file");
    std::cout << reader.read({.data = pixels.data(), .width = width, .height = height}).text() << '\n';
  }
}

}  // namespace

int main(int count, char** given) try {
  const std::vector<std::string> words(given + 1, given + count);
  if (words.at(0) == "pages") {
    const sampan::ocr::Reader reader(words.at(1), words.at(2), {.threads = std::stoi(words.at(3))});
    read_pages(reader, std::span(words).subspan(4));
  } else {
    (words[0] == "c" ? time_c : time_cpp)(words.at(1), std::stoi(words.at(2)));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
