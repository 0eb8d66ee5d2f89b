// PD_Predictor and PD_Tensor, as calls of the C++ Predictor and Tensor.
#include <optional>

#include "compat/paddle_c/boundary.h"

using paddle_infer::PlaceType;
using paddle_infer::c::data_type;
using paddle_infer::c::given;
using paddle_infer::c::guarded;
using paddle_infer::c::new_infos;
using paddle_infer::c::new_levels;
using paddle_infer::c::new_shape;
using paddle_infer::c::new_strings;

struct PD_Predictor : std::unique_ptr<paddle_infer::Predictor> {};
struct PD_Tensor : paddle_infer::Tensor {};

PD_Predictor* PD_PredictorCreate(PD_Config* config) {
  return guarded(config, [](auto& c) { return new PD_Predictor{std::make_unique<paddle_infer::Predictor>(c)}; });
}

PD_Predictor* PD_PredictorClone(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return new PD_Predictor{p->Clone()}; });
}

void PD_PredictorDestroy(PD_Predictor* predictor) { delete predictor; }

size_t PD_PredictorGetInputNum(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return p->GetInputNames().size(); });
}

size_t PD_PredictorGetOutputNum(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return p->GetOutputNames().size(); });
}

PD_OneDimArrayCstr* PD_PredictorGetInputNames(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return new_strings(p->GetInputNames()); });
}

PD_OneDimArrayCstr* PD_PredictorGetOutputNames(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return new_strings(p->GetOutputNames()); });
}

PD_IOInfos* PD_PredictorGetInputInfos(PD_Predictor* predictor) {
  return guarded(predictor,
                 [](auto& p) { return new_infos(p->GetInputNames(), p->GetInputTensorShape(), p->GetInputTypes()); });
}

PD_IOInfos* PD_PredictorGetOutputInfos(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) {
    return new_infos(p->GetOutputNames(), p->GetOutputTensorShape(), p->GetOutputTypes());
  });
}

PD_Tensor* PD_PredictorGetInputHandle(PD_Predictor* predictor, const char* name) {
  return guarded(predictor, [&](auto& p) { return new PD_Tensor{*p->GetInputHandle(given(name))}; });
}

PD_Tensor* PD_PredictorGetOutputHandle(PD_Predictor* predictor, const char* name) {
  return guarded(predictor, [&](auto& p) { return new PD_Tensor{*p->GetOutputHandle(given(name))}; });
}

PD_Bool PD_PredictorRun(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return static_cast<PD_Bool>(p->Run()); });
}

void PD_PredictorClearIntermediateTensor(PD_Predictor* predictor) {
  guarded(predictor, [](auto& p) { p->ClearIntermediateTensor(); });
}

uint64_t PD_PredictorTryShrinkMemory(PD_Predictor* predictor) {
  return guarded(predictor, [](auto& p) { return p->TryShrinkMemory(); });
}

void PD_TensorDestroy(PD_Tensor* tensor) { delete tensor; }

void PD_TensorReshape(PD_Tensor* tensor, size_t rank, int32_t* shape) {
  guarded(tensor, [&](auto& t) {
    t.Reshape({0});  // so that a failure leaves no earlier shape in force
    const std::span sizes = given(shape, rank);
    t.Reshape({sizes.begin(), sizes.end()});
  });
}

PD_OneDimArrayInt32* PD_TensorGetShape(PD_Tensor* tensor) {
  return guarded(tensor, [](auto& t) { return new_shape(t.shape()); });
}

const char* PD_TensorGetName(PD_Tensor* tensor) {
  return guarded(tensor, [](auto& t) { return t.name().c_str(); });
}

PD_DataType PD_TensorGetDataType(PD_Tensor* tensor) {
  return guarded(tensor, [](auto& t) { return std::optional(data_type(t.type())); }).value_or(PD_DATA_UNK);
}

void PD_TensorSetLod(PD_Tensor* tensor, PD_TwoDimArraySize* levels) {
  guarded(tensor, [&](auto& t) {
    std::vector<std::vector<size_t>> copy;
    for (PD_OneDimArraySize* level :
         levels == nullptr ? std::span<PD_OneDimArraySize*>() : given(levels->data, levels->size)) {
      const std::span offsets = level == nullptr ? std::span<size_t>() : given(level->data, level->size);
      copy.emplace_back(offsets.begin(), offsets.end());
    }
    t.SetLoD(copy);
  });
}

PD_TwoDimArraySize* PD_TensorGetLod(PD_Tensor* tensor) {
  return guarded(tensor, [](auto& t) { return new_levels(t.lod()); });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define ELEMENTS(Name, Element)                                                                                   \
  void PD_TensorCopyFromCpu##Name(PD_Tensor* tensor, const Element* data) {                                       \
    guarded(tensor, [&](PD_Tensor& t) { t.CopyFromCpu(data); });                                                  \
  }                                                                                                               \
  void PD_TensorCopyToCpu##Name(PD_Tensor* tensor, Element* data) {                                               \
    guarded(tensor, [&](PD_Tensor& t) { t.CopyToCpu(data); });                                                    \
  }                                                                                                               \
  Element* PD_TensorMutableData##Name(PD_Tensor* tensor, PD_PlaceType place) {                                    \
    return guarded(tensor, [&](PD_Tensor& t) { return t.mutable_data<Element>(static_cast<PlaceType>(place)); }); \
  }                                                                                                               \
  Element* PD_TensorData##Name(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size) {                           \
    if (place != nullptr) *place = PD_PLACE_CPU;                                                                  \
    if (size != nullptr) *size = 0;                                                                               \
    return guarded(tensor, [&](PD_Tensor& t) { return t.data<Element>(nullptr, size); });                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

ELEMENTS(Float, float)
ELEMENTS(Int64, int64_t)
ELEMENTS(Int32, int32_t)
ELEMENTS(Uint8, uint8_t)
ELEMENTS(Int8, int8_t)
