#include "dispatch/error.h"

const char* lw_last_error() { return lw::last_error(); }

const char* lw_version() { return LW_VERSION; }
