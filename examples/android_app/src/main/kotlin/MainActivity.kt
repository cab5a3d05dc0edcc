package com.example.gearbox

import android.app.Activity
import android.graphics.BitmapFactory
import android.graphics.Color
import android.os.Bundle
import android.view.Gravity
import android.widget.TextView
import dev.gearbox.GearboxException
import kotlin.concurrent.thread

/** Classifies the picture among its assets, and shows the label. */
class MainActivity : Activity() {
  override fun onCreate(state: Bundle?) {
    super.onCreate(state)
    val view = TextView(this).apply { gravity = Gravity.CENTER }
    setContentView(view)
    thread {
      val text =
          try {
            labels()[Classifier(this).use { it.classify(picture()) }]
          } catch (failure: GearboxException) {
            failure.message
          }
      runOnUiThread { view.text = text }
    }
  }

  private fun labels() = assets.open("labels.txt").bufferedReader().use { it.readLines() }

  private fun picture(): IntArray {
    val bitmap = assets.open("picture.png").use { BitmapFactory.decodeStream(it) }
    return IntArray(28 * 28) { Color.red(bitmap.getPixel(it % 28, it / 28)) }
  }
}
