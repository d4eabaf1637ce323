// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/internal.h"

#define CREATE_TRACE_POINTS
#include "trace.h"
