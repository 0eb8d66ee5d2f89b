// The whole public API.
#pragma once

#include "sampan/dtype.h"
#include "sampan/error.h"
#include "sampan/executor.h"
#include "sampan/graph.h"
#include "sampan/model.h"
#include "sampan/ops.h"
#include "sampan/tensor.h"
