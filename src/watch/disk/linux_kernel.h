#pragma once

#include "watch/disk/kernel.h"
