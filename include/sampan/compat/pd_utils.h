/* One of the names under which programs include Paddle's C API. */
#include "../pd_inference_api.h"
