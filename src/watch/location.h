#pragma once
#include "watch/roots/location.h"
