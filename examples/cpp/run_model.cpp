// Runs a model with one float32 input on zeros, and describes its outputs:  run_model MODEL 1,3,48,320
#include <algorithm>
#include <iostream>
#include <sstream>

#include "sampan/sampan.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: run_model MODEL SIZE,SIZE,...\n";
    return 2;
  }
  sampan::Shape shape;
  std::istringstream sizes(argv[2]);
  for (std::int64_t size = 0; sizes >> size; sizes.ignore()) shape.push_back(size);

  try {
    const sampan::Model model = sampan::Model::load(argv[1]);
    sampan::Tensor input(sampan::DType::float32, shape);
    std::ranges::fill(input.values<float>(), 0.0F);

    const std::vector<sampan::Tensor> outputs = model.run({input});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::cout << model.outputs()[i].name << ": " << to_string(outputs[i].dtype()) << " [";
      for (std::size_t axis = 0; axis < outputs[i].rank(); ++axis)
        std::cout << (axis > 0 ? "," : "") << outputs[i].shape()[axis];
      std::cout << "]\n";
    }
  } catch (const sampan::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
