/* hiprtc or NVRTC, in this process. compiler.c decides which process that is. */
#pragma once

#include "lib/gpu/vendor.h"

typedef enum {
    RTC_COMPILED,
    RTC_FAILED,
    RTC_UNAVAILABLE
} RtcStatus;

/* The folder, file, entry, architecture and options; then the paths of the runtime and the
 * compiler, or "". */
#define RTC_REQUEST "(^ay^ay^ay^ay^aay^ay^ay)"
#define RTC_REQUEST_TYPE "(ayayayayaayayay)"
/* An RtcStatus; the kernel's symbol, or else the message; and the code. */
#define RTC_REPLY_TYPE "(uayay)"

/* Takes the code from the cache, if it is there. The reply is not floating. */
GVariant *rtc_serve(GVariant *request);
