package com.example.gearbox

import android.content.Context
import android.util.Log
import dev.gearbox.Model
import dev.gearbox.Options
import dev.gearbox.Runner
import dev.gearbox.Settings

/** The shortest way, for a model that runs once. */
fun classifyOnce(context: Context, pixels: ByteArray): FloatArray {
  Runner.open(context, "model.tflite", "policy.json").use { runner ->
    runner.input(0).write(pixels)
    runner.run()
    return runner.output(0).readFloats()
  }
}

/** Keeps its runner open, as an app does for a stream of pictures. Make it off the main thread. */
class Classifier(context: Context) : AutoCloseable {
  private val runner =
      Runner.open(
          Model.fromAsset(context, "model.tflite"),
          Settings.fromAsset(context, "policy.json"),
          Options(context).threads(2).listener { event ->
            Log.i("Classifier", "${event.kind} ${event.candidate}: ${event.reason}")
          },
      )

  /** Takes 28 by 28 grey values from 0 to 255, and gives the position of the best class. */
  fun classify(grey: IntArray): Int {
    val input = runner.input(0).buffer
    for (value in grey) input.put((value - 128).toByte())
    runner.run()
    val scores = runner.output(0).readFloats()
    return scores.indices.maxBy { scores[it] }
  }

  override fun close() = runner.close()
}
