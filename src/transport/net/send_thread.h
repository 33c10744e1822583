/* Over TCP, sending a byte takes as much CPU time as receiving one. So where cores allow, a second
 * thread copies and sends the long messages, through a back end of its own, while the progress
 * thread receives. The receiver puts the messages back in order. */
#pragma once

#include "transport/net/message.h"

/* Sets net->send.thread if one is of use and can start. It then lasts as long as the engine. */
void fsh_send_thread_start(struct fsh_net *net);
void fsh_send_thread_stop(struct fsh_net *net);

/* Takes a message with its loans; or returns false, if the caller had better send it itself. */
bool fsh_send_thread_take(struct fsh_send_thread *thread, struct fsh_message *message);

/* Returns the loans that have been copied, and completes the messages that have been sent. True if
 * there were any. */
bool fsh_send_thread_progress(struct fsh_send_thread *thread);

/* Waits for the thread to copy all its loans, which no peer can hold up, and returns them. */
void fsh_send_thread_return_loans(struct fsh_send_thread *thread);
