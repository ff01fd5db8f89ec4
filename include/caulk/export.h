#ifndef CAULK_EXPORT_H
#define CAULK_EXPORT_H

/* libcaulk hides every symbol that does not carry this mark. */
#define CAULK_API __attribute__((visibility("default")))

#endif
