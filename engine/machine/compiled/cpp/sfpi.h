// The SFPI interface, which the vendor ships with its compiler and not with ttnn, written for tilescope's machine.
#pragma once
#include "sfpi/machine.h"
#include "sfpi/modes.h"
#include "sfpi/vectors.h"
#include "sfpi/conditions.h"
#include "sfpi/registers.h"
#include "sfpi/functions.h"
#include "sfpi/conversions.h"
#include "sfpi/tables.h"
#include "sfpi/builtins.h"
