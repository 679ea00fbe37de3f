# ESP-IDF reads this before any component, so each of them can call qmote_add_model.
set_property(GLOBAL PROPERTY QMOTE_IS_PROVIDED TRUE)
include("${CMAKE_CURRENT_LIST_DIR}/lib/cmake/qmote/qmoteAddModel.cmake")
