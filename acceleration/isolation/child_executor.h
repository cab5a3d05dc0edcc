// The Executor whose delegate lives in a child process.
//
// The app's tensors are in shared memory, and the child works in them as a LocalExecutor would in
// the app. A run costs one message each way, which say where the tensors are. The child can only
// read the inputs, so they are whole whatever it does before it dies. A tensor that is elsewhere,
// such as a buffer of the app's, is copied through a block that stands in for it.
//
// The app must always be able to go on without the child. So at the end of each run the child
// writes the model's variables to one of two blocks, in turn, and the other keeps those of the last
// run that was accepted. They are decoded only when somebody needs them.
//
// A child that is lost is replaced at the next call, and given the same shapes and variables. If
// the system killed it, that happens within the same call.

#pragma once

namespace gearbox {

// Lets runners isolate their candidates. A program that never calls this does not link the code.
void RegisterChildExecutor();

}  // namespace gearbox
