#ifndef KARAT_CORE_SYSTEM_CLOCK_H
#define KARAT_CORE_SYSTEM_CLOCK_H

double clock_seconds(void); /* monotonic */

#endif
