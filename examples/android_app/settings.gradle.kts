pluginManagement {
    repositories {
        google()
        mavenCentral()
    }
}

dependencyResolutionManagement.repositories {
    google()
    mavenCentral()
}
