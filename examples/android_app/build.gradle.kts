// First run './dev aar' in Gearbox's checkout, with ANDROID_NDK_HOME set.

plugins {
    id("com.android.application") version "8.7.3"
    kotlin("android") version "2.1.0"
}

android {
    namespace = "com.example.gearbox"
    compileSdk = 35
    defaultConfig {
        minSdk = 24
        targetSdk = 35
    }
    kotlinOptions.jvmTarget = "1.8"
    // Android 7 to 9 can start the validation child only if the libraries are extracted.
    packaging.jniLibs.useLegacyPackaging = true
}

dependencies {
    implementation(files("../../dist/gearbox-0.2.0.aar"))
}
