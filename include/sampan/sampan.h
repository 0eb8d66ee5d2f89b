// The whole public API.
#pragma once

#include "sampan/dtype.h"
#include "sampan/error.h"
#include "sampan/model.h"
#include "sampan/tensor.h"
