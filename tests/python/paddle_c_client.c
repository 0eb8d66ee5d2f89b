/* A program written for Paddle's C API. Arguments: the two files of the line reader. It prints the best classes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pd_inference_api.h"

#define CHECK(condition) \
  if (!(condition)) return printf("line %d: %s\n", __LINE__, #condition), 1

int main(int argc, char** argv) {
  CHECK(argc == 3 && strncmp(PD_GetVersion(), "version: 3.", 11) == 0);
  PD_Config* config = PD_ConfigCreate();
  PD_ConfigSetModel(config, argv[1], argv[2]);
  PD_ConfigSetCpuMathLibraryNumThreads(config, 2);
  PD_ConfigEnableMKLDNN(config);
  PD_ConfigDeletePass(config, "winograd");
  PD_OneDimArrayCstr* passes = PD_ConfigAllPasses(config);
  for (size_t i = 0; i < passes->size; ++i) CHECK(strcmp(passes->data[i], "winograd") != 0);
  PD_OneDimArrayCstrDestroy(passes);
  PD_Cstr* summary = PD_ConfigSummary(config);
  CHECK(summary->size == strlen(summary->data) + 1 && strstr(summary->data, "threads: 2"));
  PD_CstrDestroy(summary);

  PD_Predictor* first = PD_PredictorCreate(config);
  PD_ConfigDestroy(config);
  PD_Predictor* predictor = PD_PredictorClone(first);
  PD_PredictorDestroy(first);
  CHECK(PD_PredictorGetInputNum(predictor) == 1 && PD_PredictorGetOutputNum(predictor) == 1);
  PD_IOInfos* infos = PD_PredictorGetInputInfos(predictor);
  const PD_IOInfo* info = infos->io_info[0];
  CHECK(info->dtype == PD_DATA_FLOAT32 && info->shape->size == 4 && info->shape->data[3] == -1);
  PD_Tensor* input = PD_PredictorGetInputHandle(predictor, info->name->data);
  PD_IOInfosDestroy(infos);
  PD_OneDimArrayCstr* names = PD_PredictorGetOutputNames(predictor);
  PD_Tensor* output = PD_PredictorGetOutputHandle(predictor, names->data[0]);
  CHECK(strcmp(PD_TensorGetName(output), names->data[0]) == 0);
  PD_OneDimArrayCstrDestroy(names);

  size_t offsets[] = {0, 1};
  PD_OneDimArraySize level = {2, offsets}, *levels = &level;
  PD_TwoDimArraySize lod = {1, &levels};
  PD_TensorSetLod(input, &lod);
  PD_TwoDimArraySize* kept = PD_TensorGetLod(input);
  CHECK(kept->size == 1 && kept->data[0]->size == 2 && kept->data[0]->data[1] == 1);
  PD_TwoDimArraySizeDestroy(kept);

  int32_t shape[] = {1, 1, 32, 64};
  PD_TensorReshape(input, 4, shape);
  float* pixels = PD_TensorMutableDataFloat(input, PD_PLACE_CPU);
  for (int i = 0; i < 32 * 64; ++i) pixels[i] = (float)(i % 9 < 3);
  CHECK(PD_PredictorRun(predictor));
  PD_PredictorTryShrinkMemory(predictor);
  PD_PredictorDestroy(predictor);

  PD_OneDimArrayInt32* sizes = PD_TensorGetShape(output);
  PD_PlaceType place = PD_PLACE_UNK;
  int32_t count = 0;
  const float* scores = PD_TensorDataFloat(output, &place, &count);
  const int32_t classes = sizes->data[2];
  CHECK(place == PD_PLACE_CPU && count == sizes->data[1] * classes);
  for (const float* row = scores; row < scores + count; row += classes) {
    int best = 0;
    for (int i = 0; i < classes; ++i) best = row[i] > row[best] ? i : best;
    printf("%d %.9g\n", best, row[best]);
  }
  PD_OneDimArrayInt32Destroy(sizes);
  PD_TensorDestroy(input);
  PD_TensorDestroy(output);
  return 0;
}
